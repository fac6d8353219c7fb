/** Linear algebra on a rank's device: by cuBLAS and kernels on NCCL, and else by Spark's BLAS. */
package io.sparkcollectives.internal.linalg;
