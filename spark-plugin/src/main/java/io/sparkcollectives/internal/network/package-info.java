/** The interface on which ranks meet, and the probe of the links between their hosts. */
package io.sparkcollectives.internal.network;
