/* When a result counts as wrong. A test holds ../pyspeed/checks.py to the same numbers. */
#ifndef BSVD_SPEED_TOLERANCES_H
#define BSVD_SPEED_TOLERANCES_H

/* The ratio at which LAPACK's own tests fail. */
static const double WRONG_RATIO = 50;
/* How far the inputs are perturbed, in eps, to see how much the reference moves. */
static const double PERTURBATION_EPS = 4;
/* An error may be this many times that movement. */
static const double TOLERANCE = 512;
/* A reference that moves by more than this part of itself says nothing. */
static const double MEANINGLESS = 1e-3;
/* The step of central differences, relative to the inputs' entries. */
static const double STEP = 1.0 / (1 << 20);

#endif
