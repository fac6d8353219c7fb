/** What the estimators do on the ranks, and the frame that runs it. */
package io.sparkcollectives.internal.ml;
