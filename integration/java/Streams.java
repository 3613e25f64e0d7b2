import java.io.IOException;
import java.util.Random;
import java.util.Scanner;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Times Hadoop's client on one large file with one replica, in a JVM that stays warm.
 *
 * <p>Usage: Streams PATH BUFFER_BYTES. Each line of standard input, `write BUFFERS` or `read BUFFERS`, is answered with
 * the seconds that it took, from opening the file to closing it.
 */
public final class Streams {
  private Streams() {}

  public static void main(String[] arguments) throws IOException {
    Path path = new Path(arguments[0]);
    byte[] buffer = new byte[Integer.parseInt(arguments[1])];
    new Random(1).nextBytes(buffer);
    try (FileSystem fs = FileSystem.get(new Configuration());
        Scanner requests = new Scanner(System.in)) {
      while (requests.hasNext()) {
        boolean write = requests.next().equals("write");
        int buffers = requests.nextInt();
        long started = System.nanoTime();
        if (write) {
          try (FSDataOutputStream file = fs.create(path, (short) 1)) {
            for (int i = 0; i < buffers; i++) {
              file.write(buffer);
            }
          }
        } else {
          try (FSDataInputStream file = fs.open(path)) {
            for (int i = 0; i < buffers; i++) {
              file.readFully(buffer);
            }
          }
        }
        System.out.println((System.nanoTime() - started) / 1e9);
      }
    }
  }
}
