import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.security.PrivilegedExceptionAction;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.hdfs.tools.DFSAdmin;
import org.apache.hadoop.hdfs.tools.DFSck;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs many lines of Hadoop's shell in one JVM. A line may name `dfsadmin` or `fsck` first, and then goes to that.
 *
 * <p>Each line of the input holds a user, the text of standard input, and the arguments. For each one, the exit code,
 * standard output and standard error are printed. A field of the input ends with a zero byte, and one of the
 * output with a record separator.
 */
public final class ShellLines {
  private ShellLines() {}

  public static void main(String[] ignored) throws Exception {
    String script = new String(System.in.readAllBytes(), StandardCharsets.UTF_8);
    PrintStream results = System.out;
    ByteArrayOutputStream output = new ByteArrayOutputStream();
    ByteArrayOutputStream errors = new ByteArrayOutputStream();
    // Once only, and before Hadoop loads: its logger keeps the stream that it first finds.
    System.setOut(new PrintStream(output, true, StandardCharsets.UTF_8));
    System.setErr(new PrintStream(errors, true, StandardCharsets.UTF_8));

    Configuration base = new Configuration();
    for (String line : script.split("\n")) {
      String[] fields = line.split("\0", -1);
      String[] arguments = Arrays.copyOfRange(fields, 2, fields.length - 1);
      System.setIn(new ByteArrayInputStream(fields[1].getBytes(StandardCharsets.UTF_8)));
      PrivilegedExceptionAction<Integer> run = () -> {
        try {
          return run(new Configuration(base), arguments);
        } finally {
          // A cached file system would carry this line's settings into the next.
          FileSystem.closeAllForUGI(UserGroupInformation.getCurrentUser());
        }
      };
      int code = UserGroupInformation.createRemoteUser(fields[0]).doAs(run);
      results.print((code & 0xFF) + "\036");
      for (ByteArrayOutputStream stream : new ByteArrayOutputStream[] {output, errors}) {
        stream.writeTo(results);
        stream.reset();
        results.write(0x1E);
      }
    }
    results.flush();
  }

  private static int run(Configuration settings, String[] arguments) throws Exception {
    String[] rest = Arrays.stream(arguments).skip(1).toArray(String[]::new);
    return switch (arguments.length == 0 ? "" : arguments[0]) {
      case "dfsadmin" -> ToolRunner.run(settings, new DFSAdmin(), rest);
      case "fsck" -> ToolRunner.run(new DFSck(settings), rest);
      default -> ToolRunner.run(settings, new FsShell(), arguments);
    };
  }
}
