/** Serves Python clients on a Spark Connect server. */
package io.sparkcollectives.internal.connect;
