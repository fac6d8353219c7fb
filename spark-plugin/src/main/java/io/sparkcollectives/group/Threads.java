package io.sparkcollectives.group;

/** Makes the library's threads. None of them keeps a process alive. */
public final class Threads {
  private Threads() {}

  public static Thread unstarted(String name, Runnable body) {
    Thread thread = new Thread(body, "collectives-" + name);
    thread.setDaemon(true);
    return thread;
  }

  public static Thread start(String name, Runnable body) {
    Thread thread = unstarted(name, body);
    thread.start();
    return thread;
  }
}
