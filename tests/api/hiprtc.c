// Stands in for AMD's libhiprtc, to show that calls reach it.
int hiprtcVersion(int* major, int* minor) {
  *major = 12, *minor = 34;
  return 0;
}
