import java.io.IOException;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.Scanner;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileChecksum;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Options.ChecksumOpt;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DFSOutputStream;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.protocol.DatanodeInfo;
import org.apache.hadoop.ipc.RemoteException;
import org.apache.hadoop.util.DataChecksum;
import org.apache.hadoop.util.StringUtils;

/**
 * Writes files with Hadoop's client one step at a time, so that a test can harm nodes between steps.
 *
 * <p>Each line of standard input is a step, and is answered with a line: `done`, its result, or the exception that it
 * threw. Byte N of a file is N modulo 251. The steps that inspect or take over a file come from a second client.
 */
public final class StepwiseWriter {
  private final DistributedFileSystem writer = connect("MD5MD5CRC");
  private final DistributedFileSystem other = connect("COMPOSITE_CRC");
  private FSDataOutputStream file;

  private StepwiseWriter() throws IOException {}

  public static void main(String[] arguments) throws IOException {
    StepwiseWriter self = new StepwiseWriter();
    for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) {
      try {
        System.out.println(self.take(new Scanner(lines.nextLine())));
      } catch (IOException failure) {
        String name = failure instanceof RemoteException remote ? remote.getClassName() : failure.getClass().getName();
        System.out.println(name + ": " + String.valueOf(failure.getMessage()).lines().findFirst().orElse(""));
      }
    }
  }

  private Object take(Scanner step) throws IOException {
    String verb = step.next();
    Path path = step.hasNext("/.*") ? new Path(step.next()) : null;
    switch (verb) {
      case "create" -> file = create(path, step);
      case "append" -> file = writer.append(path);
      case "append-block" ->
          file = writer.append(path, EnumSet.of(CreateFlag.APPEND, CreateFlag.NEW_BLOCK), 4096, null);
      case "write" -> file.write(bytesAt(file.getPos(), step.nextInt()));
      case "hflush" -> file.hflush();
      case "hsync" -> file.hsync();
      case "close" -> file.close();
      default -> {
        return ask(verb, path, step);
      }
    }
    return "done";
  }

  private Object ask(String verb, Path path, Scanner step) throws IOException {
    return switch (verb) {
      case "pipeline" -> addresses(((DFSOutputStream) file.getWrappedStream()).getPipeline());
      case "read" -> read(path);
      case "truncate" -> other.truncate(path, step.nextLong());
      case "recover" -> other.recoverLease(path);
      case "closed" -> other.isFileClosed(path);
      case "replicate" -> other.setReplication(path, step.nextShort());
      case "checksums" -> {
        long length = step.hasNextLong() ? step.nextLong() : Long.MAX_VALUE;
        yield text(writer.getFileChecksum(path, length)) + " " + text(other.getFileChecksum(path, length));
      }
      default -> throw new IllegalArgumentException("unknown step");
    };
  }

  private static DistributedFileSystem connect(String checksumMode) throws IOException {
    Configuration settings = new Configuration();
    settings.set("dfs.checksum.combine.mode", checksumMode);
    return (DistributedFileSystem) FileSystem.newInstance(settings);
  }

  /** Takes a replication, and maybe a block size, a type of checksum and a chunk size. */
  private FSDataOutputStream create(Path path, Scanner step) throws IOException {
    short replication = step.nextShort();
    if (!step.hasNext()) {
      return writer.create(path, replication);
    }
    long blockBytes = step.nextLong();
    ChecksumOpt checksum = new ChecksumOpt(DataChecksum.Type.valueOf(step.next()), step.nextInt());
    return writer.create(path, null, EnumSet.of(CreateFlag.CREATE), 4096, replication, blockBytes, null, checksum);
  }

  /** The file's length, if its bytes are right. */
  private Object read(Path path) throws IOException {
    try (FSDataInputStream input = other.open(path)) {
      byte[] bytes = input.readAllBytes();
      return Arrays.equals(bytes, bytesAt(0, bytes.length)) ? bytes.length : "wrong bytes";
    }
  }

  private static byte[] bytesAt(long offset, int length) {
    byte[] bytes = new byte[length];
    for (int i = 0; i < length; i++) {
      bytes[i] = (byte) ((offset + i) % 251);
    }
    return bytes;
  }

  private static String text(FileChecksum checksum) {
    return checksum.getAlgorithmName() + ":" + StringUtils.byteToHexString(checksum.getBytes());
  }

  private static String addresses(DatanodeInfo[] nodes) {
    return Arrays.stream(nodes).map(DatanodeInfo::getXferAddr).collect(Collectors.joining(" "));
  }
}
