/** Matrix products on either backend, and CUDA kernels that are compiled at run time. */
package io.sparkcollectives.examples.cuda;
