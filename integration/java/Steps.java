import java.io.IOException;
import java.util.Scanner;
import java.util.zip.CRC32C;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;

/**
 * Hadoop's client as one of the chaos test's workers. Each line of standard input is a step, and is answered with
 * `done`, with `read` and a file's length and CRC32C, or with `failed` and why.
 */
public final class Steps {
  private final FileSystem files = FileSystem.get(new Configuration());
  private FSDataOutputStream open;

  private Steps() throws IOException {}

  public static void main(String[] arguments) throws IOException {
    Steps self = new Steps();
    for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) {
      try {
        System.out.println(self.take(lines.nextLine().split(" ")));
      } catch (IOException failure) {
        System.out.println("failed " + failure.toString().lines().findFirst().orElse(""));
      }
    }
    // Without the shutdown hook, which would close the open file.
    Runtime.getRuntime().halt(0);
  }

  private String take(String[] step) throws IOException {
    switch (step[0]) {
      case "create" -> open = files.create(new Path(step[1]), false);
      case "append" -> open = files.append(new Path(step[1]));
      case "write" -> open.write(content(Long.parseLong(step[1]), Integer.parseInt(step[2])));
      case "hsync" -> open.hsync();
      case "close" -> open.close();
      case "abandon" -> IOUtils.closeStream(open);
      case "rename" -> require(files.rename(new Path(step[1]), new Path(step[2])));
      case "delete" -> require(files.delete(new Path(step[1]), false));
      case "read" -> {
        return read(new Path(step[1]));
      }
      default -> throw new IllegalArgumentException("unknown step");
    }
    return "done";
  }

  private String read(Path path) throws IOException {
    try (FSDataInputStream input = files.open(path)) {
      byte[] bytes = input.readAllBytes();
      CRC32C sum = new CRC32C();
      sum.update(bytes);
      return "read " + bytes.length + " " + sum.getValue();
    }
  }

  private static void require(boolean succeeded) throws IOException {
    if (!succeeded) {
      throw new IOException("the NameNode said no");
    }
  }

  /** A stretch of one endless sequence, of which each file holds another part. */
  private static byte[] content(long position, int length) {
    byte[] bytes = new byte[length];
    for (int i = 0; i < length; i++) {
      long mixed = (position + i) * 0x9E3779B97F4A7C15L;
      bytes[i] = (byte) ((mixed ^ mixed >>> 29) * 0xBF58476D1CE4E5B9L >>> 56);
    }
    return bytes;
  }
}
