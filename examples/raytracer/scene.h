// Mirrored spheres on a chequered floor at sunset. Plain C, so that the host can check the GPUs' picture.
#include <math.h>

#ifdef __HIP__
#define SCENE static __device__
#else
#define SCENE static
#endif

typedef struct {
  float x, y, z;
} Vector;

typedef struct {
  Vector centre, colour;
  float radius, mirror;
} Sphere;

enum { kSpheres = 5, kFloor = kSpheres, kSky, kBounces = 4, kSamplesAcross = 6 };

SCENE const Sphere spheres[kSpheres] = {
    {{0, 1, 0}, {0.9f, 0.9f, 0.95f}, 1, 0.85f},           {{-2.1f, 0.7f, -0.3f}, {0.95f, 0.08f, 0.1f}, 0.7f, 0.15f},
    {{2.1f, 0.7f, -0.3f}, {0.05f, 0.35f, 1}, 0.7f, 0.2f}, {{-0.95f, 0.35f, -1.6f}, {1, 0.7f, 0.05f}, 0.35f, 0.3f},
    {{1, 0.3f, -1.7f}, {0.1f, 0.85f, 0.3f}, 0.3f, 0.15f},
};

SCENE Vector vector(float x, float y, float z) {
  Vector result = {x, y, z};
  return result;
}
SCENE Vector along(Vector from, Vector by, float t) {
  return vector(from.x + by.x * t, from.y + by.y * t, from.z + by.z * t);
}
SCENE Vector scale(Vector a, float t) { return vector(a.x * t, a.y * t, a.z * t); }
SCENE Vector tint(Vector a, Vector b) { return vector(a.x * b.x, a.y * b.y, a.z * b.z); }
SCENE float dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
SCENE Vector unit(Vector a) { return scale(a, 1 / sqrtf(dot(a, a))); }

// What a ray meets first, and how far away.
SCENE int first_hit(Vector from, Vector direction, float* distance) {
  int hit = direction.y < 0 ? kFloor : kSky;
  *distance = hit == kFloor ? -from.y / direction.y : INFINITY;
  for (int i = 0; i < kSpheres; i++) {
    Vector offset = along(spheres[i].centre, from, -1);
    float middle = dot(offset, direction);
    float half_chord_squared = spheres[i].radius * spheres[i].radius - dot(offset, offset) + middle * middle;
    if (half_chord_squared < 0) continue;
    float near = middle - sqrtf(half_chord_squared);
    if (near > 0 && near < *distance) *distance = near, hit = i;
  }
  return hit;
}

SCENE Vector sky(Vector direction, Vector sun) {
  float low = expf(-7 * fabsf(direction.y)), glare = expf(60 * (dot(direction, sun) - 1));
  return along(along(vector(0.03f, 0.1f, 0.4f), vector(0.97f, 0.35f, -0.2f), low), vector(6, 5, 4), glare);
}

SCENE Vector trace(Vector from, Vector direction, Vector sun) {
  Vector light = vector(0, 0, 0), filter = vector(1, 1, 1);
  for (int bounce = 0; bounce < kBounces; bounce++) {
    float distance, ignored, mirror = 0.25f;
    int hit = first_hit(from, direction, &distance);
    if (hit == kSky) return along(light, tint(filter, sky(direction, sun)), 1);
    Vector point = along(from, direction, distance), normal = vector(0, 1, 0), colour;
    if (hit == kFloor) {
      float square = floorf(point.x) + floorf(point.z);
      colour = square == 2 * floorf(square / 2) ? vector(0.85f, 0.8f, 0.75f) : vector(0.04f, 0.04f, 0.07f);
      mirror = 1 - 0.8f * expf(-distance * distance / 400);
    } else {
      normal = unit(along(point, spheres[hit].centre, -1));
      colour = spheres[hit].colour, mirror = spheres[hit].mirror;
    }
    from = along(point, normal, 1e-3f);
    float sunlight = first_hit(from, sun, &ignored) == kSky ? fmaxf(dot(normal, sun), 0) : 0;
    light = along(light, tint(filter, colour), (1 - mirror) * (0.1f + sunlight));
    filter = scale(filter, mirror);
    direction = along(direction, normal, -2 * dot(direction, normal));
  }
  return light;
}

SCENE unsigned channel(float light) { return (unsigned)(255 * sqrtf(fminf(light, 1))); }

// The pixel as 0xRRGGBB. Each sample sees the sun a little elsewhere, which softens the shadows.
SCENE unsigned shade(int column, int row, int width, int height) {
  Vector sum = vector(0, 0, 0);
  for (int sample = 0; sample < kSamplesAcross * kSamplesAcross; sample++) {
    float u = (sample % kSamplesAcross + 0.5f) / kSamplesAcross, v = (sample / kSamplesAcross + 0.5f) / kSamplesAcross;
    Vector direction = vector((column + u - width / 2) / width, (height / 2 - row - v) / width - 0.11f, 0.9f);
    Vector sun = unit(vector(-0.8f + 0.2f * v, 0.9f, -0.7f + 0.2f * u));
    sum = along(sum, trace(vector(0, 1.5f, -6.2f), unit(direction), sun), 1.f / (kSamplesAcross * kSamplesAcross));
  }
  return channel(sum.x) << 16 | channel(sum.y) << 8 | channel(sum.z);
}
