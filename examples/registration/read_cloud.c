/* Reads PLY, OFF, STL and OBJ files with Assimp, if the build has it. */
#include "cloud.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CONVERT "convert it with: python examples/point_files.py %s out.ply"

static bool has_suffix(const char *path, const char *suffix) {
    const char *dot = strrchr(path, '.');
    while (dot && *suffix && tolower((unsigned char)*dot) == *suffix)
        dot++, suffix++;
    return dot && !*dot && !*suffix;
}

#ifdef HAVE_ASSIMP
#include <assimp/cimport.h>
#include <assimp/scene.h>

enum { BLOCK = 1 << 20, MAX_ELEMENTS = 64 };

typedef struct ply_header {
    bool ascii;
    int elements, properties[MAX_ELEMENTS];
    long counts[MAX_ELEMENTS];
    char *padding; /* in the copy, 8 places for the count of an added first element */
} ply_header;

/* Assimp 5.2 hangs on a header without an end, and takes a comment for an element. It gives an
 * element whose name it does not know a count of 0, so that its data become vertices. The copy has
 * no comments, and calls all other elements "edge", which Assimp reads past. Returns its end. */
static char *copy_header(FILE *file, const char *path, long size, ply_header *h, char *to) {
    char line[4096], key[16] = "", name[16] = "";
    int axes = 0;
    long count = 0;
    while (strcmp(key, "end_header") != 0) {
        if (!fgets(line, sizeof line, file))
            fail("%s: has no complete PLY header", path);
        if (sscanf(line, "%15s", key) != 1)
            continue;
        line[strcspn(line, "\r\n")] = '\0';
        if (!strcmp(key, "format") && !h->padding) {
            h->ascii = strstr(line, "ascii");
            h->padding = to + sprintf(to, "ply\n%s\nelement edge ", line);
            to = h->padding + sprintf(h->padding, "0       \nproperty uchar padding\n");
        } else if (!strcmp(key, "element") && h->padding) {
            if (sscanf(line, "%*s %15s", name) != 1 || sscanf(line, "%*s %*s %ld", &count) != 1 ||
                count < 0 || h->elements == MAX_ELEMENTS)
                fail("%s: cannot read \"%s\"", path, line);
            if (count > size)
                fail("%s: is cut short: it is too small for \"%s\"", path, line);
            h->counts[h->elements++] = count;
            to += sprintf(to, "element %s %ld\n", strcmp(name, "vertex") ? "edge" : name, count);
        } else if (!strcmp(key, "property") && h->elements) {
            if (!h->ascii && strstr(line, "int64 ")) /* not a type of PLY's, but some write it */
                fail("%s: Assimp has no 64-bit integers; " CONVERT, path, path);
            char axis[2];
            axes += !strcmp(name, "vertex") && sscanf(line, "%*s %*s %1[xyz]%1s", axis, axis) == 1;
            h->properties[h->elements - 1]++;
            to += sprintf(to, "%s\n", line);
        }
    }
    if (axes != 3)
        fail("%s: has no vertices with x, y and z", path);
    return to + sprintf(to, "end_header\n");
}

/* Assimp makes up the lines and numbers that a file lacks, and adds digits to a number that no line
 * feed follows. Copies the lines that are not blank, and returns the end of the copy. */
static char *copy_lines(FILE *file, const char *path, const ply_header *h, char *to) {
    for (int e = 0; e < h->elements; e++)
        for (long i = 0; i < h->counts[e]; i++, *to++ = '\n') {
            int numbers = 0;
            for (int c; (c = fgetc(file)) != EOF && (c != '\n' || !numbers);) {
                numbers += c > ' ' && (unsigned char)to[-1] <= ' ';
                *to++ = (char)(c > ' ' ? c : ' ');
            }
            if (!numbers || numbers < h->properties[e])
                fail("%s: is cut short, or has a line with too few numbers", path);
        }
    return to;
}

static const struct aiScene *import_ply(FILE *file, const char *path) {
    const long size = fseek(file, 0, SEEK_END) ? -1 : ftell(file);
    if ((unsigned long)size > UINT_MAX - 3 * BLOCK)
        fail("%s: is not a regular file of less than 4 GB", path);
    rewind(file);
    char *copy = calloc((size_t)size + 3 * BLOCK, 1);
    if (!copy)
        fail("Out of memory");
    ply_header header = {0};
    char *end = copy_header(file, path, size, &header, copy);
    if (header.ascii) {
        end = copy_lines(file, path, &header, end);
    } else {
        /* Assimp notices that binary data are cut short only at the end of one of its blocks, and
         * drops a line feed that starts them. Zeros in front of the data mend both. */
        const long zeros = BLOCK - (end - copy + size - ftell(file)) % BLOCK;
        header.padding[sprintf(header.padding, "%ld", zeros)] = ' ';
        end += zeros;
        end += fread(end, 1, (size_t)(size - ftell(file)), file);
    }
    const struct aiScene *scene = aiImportFileFromMemory(copy, (unsigned)(end - copy), 0, "ply");
    free(copy);
    if (!scene && strstr(aiGetErrorString(), "File corrupted"))
        fail("%s: is cut short: it has less data than its header declares", path);
    return scene;
}

static cloud import(FILE *file, const char *path) {
    if (has_suffix(path, ".obj") && fgetc(file) == 0xEF) /* a byte order mark hides line 1 */
        fail("%s: Assimp would misread this file; " CONVERT, path, path);
    const struct aiScene *scene = /* no flags: they would merge vertices */
        has_suffix(path, ".ply") ? import_ply(file, path) : aiImportFile(path, 0);
    if (!scene)
        fail("%s: Assimp says \"%s\"; " CONVERT, path, aiGetErrorString(), path);
    cloud result = {0};
    for (unsigned m = 0; m < scene->mNumMeshes; m++) {
        const struct aiMesh *mesh = scene->mMeshes[m];
        if (has_suffix(path, ".off") && mesh->mNumFaces && !mesh->mFaces[0].mNumIndices)
            fail("%s: ends before its faces start", path); /* Assimp fills it up with zeros */
        const struct aiVector3D *v = mesh->mVertices;
        for (unsigned i = 0; i < mesh->mNumVertices; i++)
            append(&result, (double[]){v[i].x, v[i].y, v[i].z});
    }
    aiReleaseImport(scene);
    return result;
}
#else
static cloud import(FILE *file, const char *path) {
    (void)file;
    fail("%s: reading files needs Assimp: install libassimp-dev, and run cmake again", path);
}
#endif

static double length(double x, double y, double z) { return sqrt(x * x + y * y + z * z); }

/* Assimp holds float32, whose steps grow with the distance from the origin. Pairs of points from
 * different parts of the file vote on whether that matters, so that strays cannot hide it. */
static void check_points(const cloud *c, const char *path) {
    int64_t finite = 0, votes = 0;
    for (int64_t i = 0; i < c->count; i++) {
        const double *a = c->points[i], *b = c->points[(i + c->count * 2 / 5) % c->count];
        const double step = FLT_EPSILON * length(a[0], a[1], a[2]);
        finite += is_finite(a);
        if (is_finite(a) && is_finite(b))
            votes += length(a[0] - b[0], a[1] - b[1], a[2] - b[2]) < 1000 * step ? 1 : -1;
    }
    if (finite < 3)
        fail("%s: has fewer than 3 finite points", path);
    if (votes >= 3) /* fewer may be a repeated point */
        fprintf(stderr,
                "%s: warning: this far from the origin, float32 loses much of the cloud's detail, "
                "and the fit may be poor; subtract an offset from the points first\n",
                path);
}

cloud read_cloud(const char *path, bool in_order) {
    FILE *file = fopen(path, "rb");
    if (!file)
        fail("%s: %s", path, strerror(errno));
    if (ungetc(fgetc(file), file) == EOF)
        fail("%s: %s", path, ferror(file) ? strerror(errno) : "is empty");
    const bool obj = has_suffix(path, ".obj");
    if (!obj && !has_suffix(path, ".ply") && !has_suffix(path, ".off") && !has_suffix(path, ".stl"))
        fail("%s: is not a PLY, OFF, STL or OBJ file; " CONVERT, path, path);
    if (obj && in_order)
        fail("%s: Assimp reorders the vertices of an OBJ file; add --icp, or " CONVERT, path, path);

    const cloud result = import(file, path);
    fclose(file);
    check_points(&result, path);
    return result;
}
