package io.sparkcollectives.internal.python;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.Arrays;
import java.util.function.ToLongBiFunction;
import org.apache.spark.sql.catalyst.util.DateTimeUtils;

/** Converts Python's timestamps between instants and local times, as Spark SQL's casts do. */
final class TimeZoneRequests {
  private final String sessionZone;

  TimeZoneRequests(String sessionZone) {
    this.sessionZone = sessionZone;
  }

  /** Names the session's zone by its region, or else by a plain offset: +01:00 for UTC+1. */
  WorkerMessage name() {
    ZoneId zone = DateTimeUtils.getZoneId(sessionZone);
    ZoneId named = ZoneId.getAvailableZoneIds().contains(zone.getId()) ? zone : zone.normalized();
    String name = named.equals(ZoneOffset.UTC) ? "UTC" : named.getId();
    return WorkerMessage.ok(name.getBytes(UTF_8));
  }

  WorkerMessage toInstants(WorkerMessage request) {
    return convert(
        request, (micros, zone) -> DateTimeUtils.convertTz(micros, zone, ZoneOffset.UTC));
  }

  WorkerMessage toLocalTimes(WorkerMessage request) {
    return convert(
        request, (micros, zone) -> DateTimeUtils.convertTz(micros, ZoneOffset.UTC, zone));
  }

  /** The request's data is a zone's name, which is empty for the session's, and microseconds. */
  private WorkerMessage convert(WorkerMessage request, ToLongBiFunction<Long, ZoneId> conversion) {
    byte[] data = request.data();
    int nameBytes = request.nextInt();
    ZoneId zone =
        DateTimeUtils.getZoneId(
            nameBytes == 0 ? sessionZone : new String(data, 0, nameBytes, UTF_8));
    byte[] reply = Arrays.copyOfRange(data, nameBytes, data.length);
    ByteBuffer micros = ByteBuffer.wrap(reply).order(ByteOrder.LITTLE_ENDIAN);
    for (int at = 0; at < reply.length; at += Long.BYTES) {
      micros.putLong(at, conversion.applyAsLong(micros.getLong(at), zone));
    }
    return WorkerMessage.ok(reply);
  }
}
