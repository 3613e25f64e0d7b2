import java.io.IOException;
import java.util.Arrays;
import java.util.Scanner;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DFSOutputStream;
import org.apache.hadoop.hdfs.protocol.DatanodeInfo;

/**
 * Writes files with Hadoop's client one step at a time, so that a test can harm nodes between steps.
 *
 * <p>Each line of standard input is a step, and is answered with a line: `create PATH REPLICATION`, `write BYTES`,
 * `hflush`, `hsync`, `close`, or `pipeline`, whose answer is the nodes' addresses. Byte N of a file is N modulo 251.
 */
public final class StepwiseWriter {
  private StepwiseWriter() {}

  public static void main(String[] arguments) throws IOException {
    FileSystem fs = FileSystem.get(new Configuration());
    Scanner steps = new Scanner(System.in);
    FSDataOutputStream file = null;
    while (steps.hasNext()) {
      String answer = "done";
      switch (steps.next()) {
        case "create" -> file = fs.create(new Path(steps.next()), steps.nextShort());
        case "write" -> file.write(bytesAt(file.getPos(), steps.nextInt()));
        case "hflush" -> file.hflush();
        case "hsync" -> file.hsync();
        case "close" -> file.close();
        case "pipeline" -> answer = addresses(((DFSOutputStream) file.getWrappedStream()).getPipeline());
        default -> throw new IllegalArgumentException("unknown step");
      }
      System.out.println(answer);
    }
  }

  private static byte[] bytesAt(long offset, int length) {
    byte[] bytes = new byte[length];
    for (int i = 0; i < length; i++) {
      bytes[i] = (byte) ((offset + i) % 251);
    }
    return bytes;
  }

  private static String addresses(DatanodeInfo[] nodes) {
    return Arrays.stream(nodes).map(DatanodeInfo::getXferAddr).collect(Collectors.joining(" "));
  }
}
