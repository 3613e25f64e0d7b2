import java.io.PrintStream;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/**
 * Runs Hadoop's file system tests, which erase the cluster. Prints a line for each failure, and then the counts.
 *
 * <p>Usage: Runner hdfs|webhdfs PATTERN, where the pattern is sought in names such as Seek.testSeekBigFile.
 */
public final class Runner implements TestExecutionListener {
  /** When an ordinary user asks about a path below a file, HDFS throws AccessControlException. */
  private static final String BELOW_A_FILE = "FileSystemOperations.testMkdirsFailsForSubdirectoryOfExistingFile";
  /** Patterns for the tests that Apache Hadoop itself cannot be relied on to pass, by scheme. They are not run. */
  private static final Map<String, List<String>> LEFT_OUT = Map.of(
      "hdfs", List.of(BELOW_A_FILE),
      "webhdfs", List.of(
          BELOW_A_FILE,
          // The client lacks these features.
          "(LeaseRecovery|MultipartUploader|SafeMode)\\..*",
          // It opens a file only at the first read, and reports bad offsets with other exceptions.
          "Open.testOpenReadDir.*", "VectoredRead.testEOFRanges",
          "Seek.test(NegativeSeek|ReadFullyPastEOF|SeekPastEndOfFileThenReseekAndRead|SeekReadClosedFile)",
          // These race with a write that is still on its way, or with its last replica.
          "Append.testRenameFileBeingAppended", "Create.testCreatedFileIs(ImmediatelyVisible|VisibleOnFlush)",
          "FileContextOperations.test(SetVerifyChecksum|.*AppendExistingFile)"));

  private static final PrintStream REPORT = System.out;

  private int passed;
  private int failed;
  private int skipped;

  private Runner() {}

  public static void main(String[] arguments) {
    Cluster.scheme = arguments[0];
    System.setOut(System.err); // Some tests print.
    Runner runner = new Runner();
    runner.run(Pattern.compile(arguments[1]));
    REPORT.printf("%d passed, %d failed, %d skipped%n", runner.passed, runner.failed, runner.skipped);
    System.exit(0); // Some tests leave threads behind.
  }

  private void run(Pattern wanted) {
    PostDiscoveryFilter filter = test -> {
      String name = name(test.getSource().orElse(null));
      boolean leftOut = LEFT_OUT.get(Cluster.scheme).stream().anyMatch(name::matches);
      return FilterResult.includedIf(name.isEmpty() || (wanted.matcher(name).find() && !leftOut));
    };
    var request = LauncherDiscoveryRequestBuilder.request()
        .selectors(Arrays.stream(Suites.class.getDeclaredClasses()).map(DiscoverySelectors::selectClass).toList())
        .filters(filter)
        .configurationParameter("junit.jupiter.testclass.order.default", "org.junit.jupiter.api.ClassOrderer$ClassName")
        .configurationParameter("junit.jupiter.execution.timeout.default", "60s");
    LauncherFactory.create().execute(request.build(), this);
  }

  /** "Suite.test" for a test, and "" for a whole suite. */
  private static String name(TestSource source) {
    return source instanceof MethodSource test ? test.getJavaClass().getSimpleName() + "." + test.getMethodName() : "";
  }

  @Override
  public void executionSkipped(TestIdentifier test, String reason) {
    skip(name(test.getSource().orElse(null)), reason);
  }

  @Override
  public void executionFinished(TestIdentifier test, TestExecutionResult result) {
    String name = test.isTest() ? name(test.getSource().orElse(null)) : test.getDisplayName();
    Throwable error = result.getThrowable().orElse(null);
    if (error == null) {
      passed += test.isTest() ? 1 : 0;
    } else if (result.getStatus() == TestExecutionResult.Status.ABORTED) {
      skip(name, error.toString());
    } else {
      fail(name, error);
    }
  }

  private void skip(String name, String reason) {
    skipped++;
    System.err.println("SKIPPED " + name + ": " + reason);
  }

  private void fail(String name, Throwable error) {
    failed++;
    REPORT.println("FAILED " + name + ": " + error.toString().replaceAll("(?s)\n\tat .*", "").replaceAll("\\s+", " "));
    System.err.println("FAILED " + name);
    error.printStackTrace();
  }
}
