package io.sparkcollectives.plugin.ui;

/** What goes into Spark's frame. */
record Page(String title, Html body) {}
