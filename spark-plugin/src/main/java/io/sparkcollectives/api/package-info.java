/**
 * The types that programs are written against. Users implement only the function interfaces; the
 * other interfaces may gain methods, and the enums may gain constants.
 */
package io.sparkcollectives.api;
