/** Shares an executor's GPU with the RAPIDS Accelerator. */
package io.sparkcollectives.internal.accelerator;
