// The local step of as-rigid-as-possible deformation (Sorkine and Alexa, 2007), with Eigen. It
// twists a mesh, and finds the rotation that best fits the edges round each vertex.
//
//     arap_local [mesh [degrees]]
#include <Eigen/Geometry>
#include <array>
#include <assimp/Importer.hpp>
#include <assimp/config.h>
#include <assimp/postprocess.h>
#include <assimp/scene.h>
#include <bsvd/eigen.hpp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

using Eigen::Matrix3d;
using Eigen::Vector3d;

namespace {

struct mesh {
    std::vector<Vector3d> vertices;
    std::vector<std::array<size_t, 3>> triangles;
};

constexpr char OCTAHEDRON[] =
    "v 1 0 0\nv 0 2 0\nv 0 0 1\nv -1 0 0\nv 0 -2 0\nv 0 0 -1\n"
    "f 1 2 3\nf 3 2 4\nf 4 2 6\nf 6 2 1\nf 3 5 1\nf 4 5 3\nf 6 5 4\nf 1 5 6\n";

// Without their normals and textures, the copies of a vertex are joined.
mesh read_mesh(const char *path) {
    Assimp::Importer importer;
    importer.SetPropertyInteger(AI_CONFIG_PP_RVC_FLAGS,
                                aiComponent_NORMALS | aiComponent_TEXCOORDS | aiComponent_COLORS |
                                    aiComponent_MATERIALS);
    const unsigned steps = aiProcess_ValidateDataStructure | aiProcess_RemoveComponent |
                           aiProcess_PreTransformVertices | aiProcess_Triangulate |
                           aiProcess_JoinIdenticalVertices;
    const aiScene *scene =
        path ? importer.ReadFile(path, steps)
             : importer.ReadFileFromMemory(OCTAHEDRON, strlen(OCTAHEDRON), steps, "obj");
    if (!scene)
        throw std::runtime_error(importer.GetErrorString());
    mesh result;
    for (unsigned k = 0; k < scene->mNumMeshes; k++) {
        const aiMesh &part = *scene->mMeshes[k];
        const size_t first = result.vertices.size();
        for (const aiVector3D *v = part.mVertices; v < part.mVertices + part.mNumVertices; v++)
            result.vertices.emplace_back(v->x, v->y, v->z);
        for (const aiFace *f = part.mFaces; f < part.mFaces + part.mNumFaces; f++)
            if (f->mNumIndices == 3)
                result.triangles.push_back(
                    {first + f->mIndices[0], first + f->mIndices[1], first + f->mIndices[2]});
    }
    if (result.triangles.empty())
        throw std::runtime_error("the file has no triangles");
    return result;
}

// About the y axis, by so many degrees from the bottom to the top.
std::vector<Vector3d> twisted(std::vector<Vector3d> vertices, double degrees) {
    Eigen::AlignedBox3d box;
    for (const Vector3d &v : vertices)
        box.extend(v);
    const double rate = box.sizes().y() > 0 ? degrees * M_PI / 180 / box.sizes().y() : 0;
    for (Vector3d &v : vertices)
        v = Eigen::AngleAxisd(rate * v.y(), Vector3d::UnitY()) * v;
    return vertices;
}

// Calls visit(i, before, after) for each edge of each triangle that has vertex i.
template <typename Visit>
void for_edges(const mesh &rest, const std::vector<Vector3d> &moved, Visit visit) {
    for (const auto &corners : rest.triangles)
        for (size_t k = 0; k < 3; k++)
            for (const size_t i : corners) {
                const size_t from = corners[k], to = corners[(k + 1) % 3];
                visit(i, rest.vertices[to] - rest.vertices[from], moved[to] - moved[from]);
            }
}

void fit_rotations(const mesh &rest, const std::vector<Vector3d> &moved) {
    std::vector<Matrix3d> covariances(moved.size(), Matrix3d::Zero()), rotations(moved.size());
    for_edges(rest, moved, [&](size_t i, const Vector3d &before, const Vector3d &after) {
        covariances[i] += after * before.transpose();
    });

    // One at a time, as within a loop of your own.
    size_t not_unique = 0;
    for (size_t i = 0; i < moved.size(); i++) {
        const auto [r, status] = bsvd::nearest_rotation(covariances[i]);
        if (status & BSVD_NO_RESULT_MASK)
            throw std::runtime_error("a vertex is not finite");
        rotations[i] = r;
        not_unique += (status & BSVD_STATUS_NOT_UNIQUE) != 0;
    }

    // Or all at once, which is several times as fast.
    std::vector<Matrix3d> batched(moved.size());
    if (bsvd_nearest_rotation(nullptr, bsvd::batch(covariances), bsvd::batch(batched), nullptr,
                              nullptr) != BSVD_OK)
        throw std::runtime_error(bsvd_last_error());

    double energy = 0, unturned = 0;
    for_edges(rest, moved, [&](size_t i, const Vector3d &before, const Vector3d &after) {
        energy += (after - rotations[i] * before).squaredNorm();
        unturned += (after - before).squaredNorm();
    });
    printf("%zu rotations, %zu not unique; the batched call gives %s\n", rotations.size(),
           not_unique, batched == rotations ? "the same" : "OTHERS");
    printf("Energy %.6g, and %.6g without them\n", energy, unturned);
}

} // namespace

int main(int argc, char **argv) try {
    char *end = nullptr;
    const double degrees = argc > 2 ? strtod(argv[2], &end) : 90;
    if (argc > 3 || (end && (*end || end == argv[2])) || !std::isfinite(degrees))
        throw std::runtime_error("expected a mesh's file, and then an angle in degrees");
    const mesh rest = read_mesh(argc > 1 ? argv[1] : nullptr);
    fit_rotations(rest, twisted(rest.vertices, degrees));
    return 0;
} catch (const std::exception &error) {
    fprintf(stderr, "arap_local: %s\n", error.what());
    return 1;
}
