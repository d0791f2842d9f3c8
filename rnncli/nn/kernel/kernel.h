/* The compiled kernel: the inner loops of rnncli/nn again, in C.
 *
 * The NumPy code is the reference, and the tests hold this code to it. Python checks every shape,
 * type and index before it calls a function here. Arrays are float32 in row-major order.
 *
 * baseline.c, avx2.c and avx512.c each compile these same headers for one instruction set. They
 * set WIDTH, the floats in a vector; TILE_ROWS, the rows of a product that fit in the registers;
 * and NAME, which gives the exported functions a prefix. The code uses the vector extensions of
 * GCC and Clang. Only the narrow products, such as those of int8.h, need an intrinsic.
 */

#include "vector.h"

#include "matrix.h"

#include "matmul.h"

#include "cells.h"
#include "layers.h"
#include "ngrams.h"

#include "bptt.h"
#include "optim.h"
#include "softmax.h"

#include "cache.h"
#include "network.h"

#include "sample.h"
