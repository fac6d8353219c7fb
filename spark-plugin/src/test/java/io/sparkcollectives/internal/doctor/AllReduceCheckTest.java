package io.sparkcollectives.internal.doctor;

import static io.sparkcollectives.internal.doctor.ExecutorChecksTest.assertOnly;
import static io.sparkcollectives.internal.doctor.Finding.Severity.ERROR;

import io.sparkcollectives.LocalGroup;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import java.lang.reflect.Proxy;
import java.util.List;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;

class AllReduceCheckTest {
  /** Returns a communicator that zeroes the last element of each allreduce. */
  private static Communicator corrupting(Communicator comm) {
    return (Communicator)
        Proxy.newProxyInstance(
            Communicator.class.getClassLoader(),
            new Class<?>[] {Communicator.class},
            (proxy, method, args) -> {
              Object result = method.invoke(comm, args);
              if (method.getName().equals("allReduce") && args[0] instanceof Buffer buffer) {
                buffer.slice(buffer.count() - 1, 1).copyFrom(new long[1]);
              }
              return result;
            });
  }

  @Test
  void oneWrongValueOnOneRankIsAnError() {
    List<Row> rows =
        LocalGroup.run(
            3,
            comm ->
                AllReduceCheck.onRank(
                    comm.rank() == 1 ? corrupting(comm) : comm, "" + comm.rank()));
    assertOnly(AllReduceCheck.of(rows).findings(), ERROR, "1", "wrong values", "Trust no result");
  }
}
