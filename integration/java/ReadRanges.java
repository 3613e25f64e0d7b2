import java.io.IOException;
import java.util.Scanner;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Prints ranges of a file. Usage: ReadRanges seek|pread PATH, with a line `OFFSET LENGTH` for each on standard input. */
public final class ReadRanges {
  private ReadRanges() {}

  public static void main(String[] arguments) throws IOException {
    boolean seek = arguments[0].equals("seek");
    try (FileSystem fs = FileSystem.get(new Configuration());
        FSDataInputStream file = fs.open(new Path(arguments[1]));
        Scanner ranges = new Scanner(System.in)) {
      while (ranges.hasNextLong()) {
        long offset = ranges.nextLong();
        byte[] bytes = new byte[ranges.nextInt()];
        if (seek) {
          file.seek(offset);
          file.readFully(bytes);
        } else {
          file.readFully(offset, bytes);
        }
        System.out.write(bytes);
      }
    }
    System.out.flush();
  }
}
