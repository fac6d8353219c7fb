/** cuBLAS and run-time compiled kernels on a communicator's stream. */
package io.sparkcollectives.examples.cuda;
