/** Internal: a GPU's memory, stream and events, through JavaCPP's CUDA preset. */
package io.sparkcollectives.memory.cuda;
