// The source of sample.fatbin and sample.cubin, which build.sh makes.
__global__ void one(int* out) { *out = 1; }
