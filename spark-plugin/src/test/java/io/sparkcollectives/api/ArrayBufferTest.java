package io.sparkcollectives.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class ArrayBufferTest {
  static Stream<Buffer> threeElementsOfEachArray() {
    return Stream.of(
        Buffer.wrap(new byte[3]),
        Buffer.wrap(new short[3]),
        Buffer.wrap(new int[3]),
        Buffer.wrap(new long[3]),
        Buffer.wrap(new float[3]),
        Buffer.wrap(new double[3]));
  }

  @ParameterizedTest
  @MethodSource("threeElementsOfEachArray")
  void aSliceTakesBytesAtItsOffset(Buffer buffer) {
    int width = buffer.type().bytes();
    byte[] expected = new byte[3 * width];
    for (int i = width; i < 2 * width; i++) {
      expected[i] = (byte) i;
    }
    buffer.slice(1, 1).copyFrom(ByteBuffer.wrap(expected, width, width));
    ByteBuffer actual = ByteBuffer.allocate(3 * width);
    buffer.copyTo(actual);
    assertThat(actual.array()).isEqualTo(expected);
    assertThat(actual.position()).isZero();
  }

  @Test
  void aliasesItsArrayInNativeOrder() {
    int[] array = {1, 2, 3, 4};
    Buffer buffer = Buffer.wrap(array);
    buffer.slice(1, 3).slice(1, 2).copyFrom(new int[] {8, 9});
    buffer.slice(0, 1).copyFrom(ByteBuffer.allocate(4).order(ByteOrder.nativeOrder()).putInt(0, 7));
    assertThat(array).containsExactly(7, 2, 8, 9);
    assertThat(buffer.slice(0, 2).overlaps(Buffer.wrap(array).slice(1, 2))).isTrue();
    assertThat(buffer.slice(0, 2).overlaps(buffer.slice(2, 2))).isFalse();
  }

  @Test
  void refusesMisuse() {
    Buffer buffer = Buffer.wrap(new double[2]);
    assertThatThrownBy(buffer::address).hasMessageContaining("no fixed address");
    assertThatThrownBy(buffer::toLongArray).hasMessageContaining("double[], not long[]");
    assertThatThrownBy(() -> buffer.copyTo(new double[3]))
        .hasMessageContaining("2 FLOAT64 to 3 FLOAT64");
    buffer.close();
    assertThatThrownBy(buffer::toDoubleArray).hasMessage("This buffer is closed.");
  }
}
