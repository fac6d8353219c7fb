"""Every JVM class of the library that Python refers to by name."""

#: The release. The jar must be of the same.
VERSION = "0.1.0"

PLUGIN = "io.sparkcollectives.CollectivesPlugin"
ENTRY_POINT = "io.sparkcollectives.internal.PythonEntryPoint"
#: The table-valued function that the library answers on a Spark Connect server.
REQUEST_FUNCTION = "spark_collectives_request"

#: Matches an exception's class in a stack trace, and captures its simple name.
EXCEPTION_PATTERN = r"io\.sparkcollectives\.[a-z]+\.(\w+Exception)"
#: Matches a line of a stack trace that is in one of the library's classes.
FRAME_PATTERN = r"\tat (?:\S*/)?io\.sparkcollectives\."
RANK_LOST_EXCEPTION = "RankLostException"
