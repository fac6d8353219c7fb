package io.sparkcollectives.testing;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

/** Puts a contract test after the others, which would otherwise have to start the cluster again. */
@Retention(RetentionPolicy.RUNTIME)
public @interface StopsSharedCluster {}
