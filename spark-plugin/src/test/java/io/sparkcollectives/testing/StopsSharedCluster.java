package io.sparkcollectives.testing;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

/** Puts a test after those that would otherwise have to start the shared cluster again. */
@Retention(RetentionPolicy.RUNTIME)
public @interface StopsSharedCluster {}
