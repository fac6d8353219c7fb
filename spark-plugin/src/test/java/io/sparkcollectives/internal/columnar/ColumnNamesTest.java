package io.sparkcollectives.internal.columnar;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.stream.Stream;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Test;

class ColumnNamesTest {
  @Test
  void namesResolveAsInSparkSql() {
    StructType schema = StructType.fromDDL("Size int, `a.b` int, twin int, TWIN int");

    assertThat(Stream.of("sIZE", "a.b", "`A.b`", "TWIN").map(n -> ColumnNames.resolve(schema, n)))
        .containsExactly(0, 1, 1, 3);
    assertThatThrownBy(() -> ColumnNames.resolve(schema, "Twin"))
        .hasMessageContaining("'Twin' is ambiguous");
    assertThatThrownBy(() -> ColumnNames.resolve(schema, "size.x"))
        .hasMessageContainingAll("no column 'size.x'", "[Size, a.b, twin, TWIN]", "nested field");
  }
}
