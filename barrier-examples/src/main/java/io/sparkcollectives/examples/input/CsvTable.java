package io.sparkcollectives.examples.input;

import java.io.IOException;
import java.util.List;

/**
 * CSV files whose every cell has been checked.
 *
 * @param names the numeric columns
 * @param notes how the files were read, and which lines were left out
 */
record CsvTable(List<CsvPart> parts, long count, List<String> names, List<String> notes) {
  static CsvTable survey(List<InputFile> files, CsvHints hints, ColumnChoice choice)
      throws IOException {
    CsvSurvey survey = new CsvSurvey(hints);
    for (InputFile file : files) {
      survey.add(file);
    }
    return survey.finish(choice, files.get(0).name());
  }
}
