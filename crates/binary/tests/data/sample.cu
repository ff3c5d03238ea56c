// The source of the fatbins and the cubin, which build.sh makes.
__global__ void one(int* out) { *out = 1; }
