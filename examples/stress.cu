// The stress of a fixed corotated material, as in MPM or FEM (Stomakhin, Howes, Schroeder and
// Teran, 2012). One kernel updates each deformation gradient, finds its rotation and forms the
// stress. It needs bsvd's headers alone.
#include <bsvd/inline.h>
#include <cmath>
#include <cstdio>

struct particle {
    float f[9];        // the deformation gradient F, row by row
    float velocity[9]; // the velocity's gradient
    float stress[9];   // Kirchhoff's
    int32_t status;
};

// F becomes (I + dt L) F, and the stress 2 mu (F - R) F' + lambda J (J - 1) I. R stays a rotation
// where an element has turned inside out, so the stress pushes it back.
__global__ void step(particle *all, int count, float dt, float mu, float lambda) {
    const int index = (int)(blockIdx.x * blockDim.x + threadIdx.x);
    if (index >= count)
        return;
    particle &p = all[index];
    float f[9], r[9];
    for (int e = 0; e < 9; e++) {
        f[e] = p.f[e];
        for (int k = 0; k < 3; k++)
            f[e] += dt * p.velocity[e / 3 * 3 + k] * p.f[3 * k + e % 3];
    }
    p.status = bsvd_nearest_rotation3f(f, r);
    const float j = f[0] * (f[4] * f[8] - f[5] * f[7]) - f[1] * (f[3] * f[8] - f[5] * f[6]) +
                    f[2] * (f[3] * f[7] - f[4] * f[6]);
    for (int e = 0; e < 9; e++) {
        float sum = e % 4 == 0 ? lambda * j * (j - 1) : 0;
        for (int k = 0; k < 3; k++)
            sum += 2 * mu * (f[e / 3 * 3 + k] - r[e / 3 * 3 + k]) * f[e % 3 * 3 + k];
        p.f[e] = f[e];
        p.stress[e] = sum;
    }
}

int main() {
    constexpr int COUNT = 100000;
    particle *all = nullptr;
    if (const cudaError_t error = cudaMallocManaged(&all, COUNT * sizeof *all)) {
        printf("No GPU: %s\n", cudaGetErrorString(error));
        return 1;
    }
    // Each is turned about z by an angle of its own, and squeezed along z, to inside out at the
    // end.
    const auto height = [](int i) { return 1 - 1.5F * (float)i / (COUNT - 1); };
    for (int i = 0; i < COUNT; i++) {
        const float c = cosf((float)i), s = sinf((float)i);
        all[i] = {{c, -s, 0, s, c, 0, 0, 0, 1}, {0, 0, 0, 0, 0, 0, 0, 0, height(i) - 1}, {}, 0};
    }
    step<<<(COUNT + 127) / 128, 128>>>(all, COUNT, 1, 2, 3);
    if (const cudaError_t error = cudaDeviceSynchronize()) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        return 1;
    }
    // The turn must add no stress. Along z that leaves (2 mu + lambda) h (h - 1).
    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        for (int e = 0; e < 9; e++) {
            const float exact = (e == 8       ? 7.F
                                 : e % 4 == 0 ? 3.F
                                              : 0.F) *
                                height(i) * (height(i) - 1);
            wrong += all[i].status || !(fabsf(all[i].stress[e] - exact) < 1e-5F);
        }
    printf("Stress along z, inside out: %.4f\n%d entries differ from the closed form\n",
           all[COUNT - 1].stress[8], wrong);
    cudaFree(all);
    return wrong != 0;
}
