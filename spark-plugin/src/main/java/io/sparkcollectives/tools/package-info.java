/** Programs that check a cluster. Their command lines are for users; their classes are not. */
package io.sparkcollectives.tools;
