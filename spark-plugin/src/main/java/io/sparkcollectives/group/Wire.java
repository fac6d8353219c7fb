package io.sparkcollectives.group;

import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import java.time.Duration;
import java.util.List;

/**
 * Reports and directives as bytes. Spark's RPC deserializes without the application's jars, and
 * Java serialization would cost the driver more than deciding does.
 */
public final class Wire {
  private Wire() {}

  public static byte[] encodeReports(List<Report> reports) {
    return new WireWriter().list(reports, Wire::writeReport).toByteArray();
  }

  public static List<Report> decodeReports(byte[] message) {
    return new WireReader(message).list(Wire::readReport);
  }

  public static byte[] encodeDirectives(List<Directive> directives) {
    return new WireWriter().list(directives, Wire::writeDirective).toByteArray();
  }

  public static List<Directive> decodeDirectives(byte[] message) {
    return new WireReader(message).list(Wire::readDirective);
  }

  private static void writeReport(WireWriter out, Report report) {
    writeCharter(out, report.charter());
    out.number(report.rank()).text(report.identity().executor()).text(report.identity().host());
    writeUsage(out.text(report.gpu()), report.usage());
    out.number(report.serial()).number(report.epoch()).number(report.votesPassed());
    out.constant(report.activity()).optional(report.pending(), Wire::writePending);
    out.list(report.trails(), Wire::writeTrail).list(report.recent(), Wire::writeEntry);
    out.flag(report.halted()).flag(report.stranded()).optional(report.fault(), Wire::writeFault);
    out.optional(report.card(), WireWriter::bytes);
  }

  private static Report readReport(WireReader in) {
    return new Report(
        readCharter(in),
        in.integer(),
        new Identity(in.text(), in.text()),
        in.text(),
        readUsage(in),
        in.number(),
        in.integer(),
        in.number(),
        in.constant(Activity.class),
        in.optional(Wire::readPending),
        in.list(Wire::readTrail),
        in.list(Wire::readEntry),
        in.flag(),
        in.flag(),
        in.optional(Wire::readFault),
        in.optional(WireReader::bytes));
  }

  private static void writeCharter(WireWriter out, Charter charter) {
    Limits limits = charter.limits();
    out.number(charter.id().stage()).number(charter.id().attempt()).number(charter.size());
    out.number(limits.timeout().toNanos()).number(limits.stallTimeout().toNanos());
    out.number(limits.maxRecoveries())
        .flag(limits.asyncErrorHandling())
        .flag(limits.blockingWait());
  }

  private static Charter readCharter(WireReader in) {
    return new Charter(
        new GroupId(in.integer(), in.integer()),
        in.integer(),
        new Limits(
            Duration.ofNanos(in.number()),
            Duration.ofNanos(in.number()),
            in.integer(),
            in.flag(),
            in.flag()));
  }

  private static void writeUsage(WireWriter out, Usage usage) {
    out.number(usage.operations()).number(usage.bytes());
    out.number(usage.waitNanos()).number(usage.recoveries());
  }

  private static Usage readUsage(WireReader in) {
    return new Usage(in.number(), in.number(), in.number(), in.number());
  }

  private static void writePending(WireWriter out, Pending pending) {
    out.list(pending.entries(), Wire::writeEntry).flag(pending.arrived()).flag(pending.watched());
    out.number(pending.bytes()).number(pending.bytesMoved());
  }

  private static Pending readPending(WireReader in) {
    return new Pending(in.list(Wire::readEntry), in.flag(), in.flag(), in.number(), in.number());
  }

  private static void writeTrail(WireWriter out, Trail trail) {
    writeLane(out, trail.lane());
    out.number(trail.finished()).list(trail.marks(), Wire::writeMark);
  }

  private static Trail readTrail(WireReader in) {
    return new Trail(readLane(in), in.number(), in.list(Wire::readMark));
  }

  private static void writeMark(WireWriter out, Trail.Mark mark) {
    out.number(mark.number()).number(mark.hash()).optional(mark.call(), Wire::writeCall);
  }

  private static Trail.Mark readMark(WireReader in) {
    return new Trail.Mark(in.number(), in.number(), in.optional(Wire::readCall));
  }

  private static void writeEntry(WireWriter out, Entry entry) {
    writeLane(out, entry.lane());
    writeCall(out.number(entry.number()), entry.call());
  }

  private static Entry readEntry(WireReader in) {
    return new Entry(readLane(in), in.number(), readCall(in));
  }

  private static void writeLane(WireWriter out, Lane lane) {
    out.number(lane.team()).number(lane.from()).number(lane.to());
  }

  private static Lane readLane(WireReader in) {
    return new Lane(in.number(), in.integer(), in.integer());
  }

  private static void writeCall(WireWriter out, Call call) {
    out.text(call.name()).optional(call.type(), WireWriter::constant).number(call.count());
    out.optional(call.op(), WireWriter::constant).number(call.root()).text(call.detail());
  }

  private static Call readCall(WireReader in) {
    return new Call(
        in.text(),
        in.optional(type -> type.constant(ElementType.class)),
        in.number(),
        in.optional(op -> op.constant(ReduceOp.class)),
        in.integer(),
        in.text());
  }

  private static void writeFault(WireWriter out, Fault fault) {
    out.number(fault.rank()).constant(fault.kind());
    out.text(fault.message()).text(fault.trace()).bytes(fault.thrown());
  }

  private static Fault readFault(WireReader in) {
    return new Fault(in.integer(), in.constant(Fault.Kind.class), in.text(), in.text(), in.bytes());
  }

  private static void writeDirective(WireWriter out, Directive directive) {
    out.number(directive.revision()).number(directive.epoch()).number(directive.votesPassed());
    out.flag(directive.halted()).optional(directive.recovery(), Wire::writeVerdict);
    out.optional(directive.failure(), Wire::writeVerdict)
        .list(directive.cards(), WireWriter::bytes);
  }

  private static Directive readDirective(WireReader in) {
    return new Directive(
        in.number(),
        in.integer(),
        in.number(),
        in.flag(),
        in.optional(Wire::readVerdict),
        in.optional(Wire::readVerdict),
        in.list(WireReader::bytes));
  }

  private static void writeVerdict(WireWriter out, Verdict verdict) {
    out.constant(verdict.kind()).flag(verdict.fatal()).text(verdict.message());
  }

  private static Verdict readVerdict(WireReader in) {
    return new Verdict(in.constant(Verdict.Kind.class), in.flag(), in.text());
  }
}
