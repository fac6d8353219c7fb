package io.sparkcollectives.internal;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.api.Reduction;
import java.util.List;
import java.util.function.Function;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * An operator as Python describes it, in JSON, on a classic session and over Spark Connect alike.
 * Its inputs, its expressions and its function travel beside it, as Spark's own objects.
 *
 * @param schema of {@code MAP_RANKS}: a type in Spark's JSON, or else DDL
 */
public record OperatorDescription(
    Name operator,
    GroupOptions options,
    List<Reduced> reductions,
    @Nullable String schema,
    String functionName) {
  private static final int MAX_CHARS = 8 << 20;
  private static final ObjectMapper JSON =
      new ObjectMapper().enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);

  public enum Name {
    ALL_REDUCE,
    WITH_ALL_REDUCE,
    ALL_GATHER,
    MAP_RANKS,
    RUN
  }

  /** Has the fields of Python's class of this name. The timeout is in ISO 8601. */
  public record GroupOptions(
      @Nullable Integer ranks,
      @Nullable String timeout,
      boolean balanced,
      @Nullable String checkpointDir,
      boolean training) {}

  /** A reduction of a named column, or of the expression at an index. A count has neither. */
  public record Reduced(
      Reduction.Kind kind,
      @Nullable String column,
      @Nullable Integer expression,
      @Nullable String name) {
    public Reduced {
      require(kind != null, "a reduction has no kind");
    }

    Reduction toReduction(List<Column> expressions) {
      Reduction reduction =
          switch (kind) {
            case SUM -> of(expressions, Reduction::sum, Reduction::sum);
            case PRODUCT -> of(expressions, Reduction::product, Reduction::product);
            case MIN -> of(expressions, Reduction::min, Reduction::min);
            case MAX -> of(expressions, Reduction::max, Reduction::max);
            case MEAN -> of(expressions, Reduction::mean, Reduction::mean);
            case VARIANCE -> of(expressions, Reduction::variance, Reduction::variance);
            case STDDEV -> of(expressions, Reduction::stddev, Reduction::stddev);
            case COVARIANCE -> of(expressions, Reduction::covariance, Reduction::covariance);
            case COUNT -> Reduction.count();
          };
      return name == null ? reduction : reduction.as(name);
    }

    private Reduction of(
        List<Column> expressions,
        Function<String, Reduction> ofName,
        Function<Column, Reduction> ofExpression) {
      if (column != null) {
        return ofName.apply(column);
      }
      if (expression == null || expression < 0 || expression >= expressions.size()) {
        throw malformed("a reduction has no column");
      }
      return ofExpression.apply(expressions.get(expression));
    }
  }

  public OperatorDescription {
    require(
        operator != null && options != null && reductions != null && functionName != null,
        "it lacks one of operator, options, reductions and functionName");
    require(reductions.stream().allMatch(each -> each != null), "a reduction is null");
  }

  /**
   * Reads a description.
   *
   * @throws IllegalArgumentException if it is malformed or too long
   */
  public static OperatorDescription parse(String json) {
    if (json.length() > MAX_CHARS) {
      throw new IllegalArgumentException(
          "The operator's description has %d characters, and the limit is %d. Use fewer reductions or columns, or shorter names."
              .formatted(json.length(), MAX_CHARS));
    }
    try {
      OperatorDescription description = JSON.readValue(json, OperatorDescription.class);
      require(description != null, "it is null");
      return description;
    } catch (JsonProcessingException e) {
      throw e.getCause() instanceof IllegalArgumentException refusal
          ? refusal
          : malformed(e.getOriginalMessage());
    }
  }

  StructType outputSchema() {
    if (schema == null) {
      throw malformed("map_ranks has no schema");
    }
    if (!schema.startsWith("{")) {
      return StructType.fromDDL(schema);
    }
    try {
      return (StructType) DataType.fromJson(schema);
    } catch (Exception e) { // Scala declares none of the parser's exceptions.
      throw malformed("its schema is no struct that this Spark knows (" + e.getMessage() + ")");
    }
  }

  public static void require(boolean condition, String problem) {
    if (!condition) {
      throw malformed(problem);
    }
  }

  public static IllegalArgumentException malformed(String problem) {
    return new IllegalArgumentException(
        "The operator's description is malformed: %s. Use the Python package and the jar of one release."
            .formatted(problem));
  }
}
