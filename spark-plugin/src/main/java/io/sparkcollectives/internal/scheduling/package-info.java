/**
 * The RDD of a group, task slots, gang scheduling, locality, and the events of Spark's scheduler.
 */
package io.sparkcollectives.internal.scheduling;
