import java.io.IOException;
import java.net.URI;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.permission.AclEntry;
import org.apache.hadoop.util.VersionInfo;

/** Makes the everyday calls on each file system whose URI is given, and then prints the client's release. */
public final class Tour {
  private static final int BLOCK_BYTES = 1 << 20;
  private static final byte[] DATA = new byte[3 * BLOCK_BYTES + 777];

  private final FileSystem fs;
  private final Path dir;

  private Tour(URI uri) throws IOException {
    Configuration conf = new Configuration();
    conf.setInt("dfs.blocksize", BLOCK_BYTES);
    fs = FileSystem.get(uri, conf);
    dir = new Path("/tour", uri.getScheme());
  }

  public static void main(String[] uris) throws IOException {
    new Random(1).nextBytes(DATA);
    for (String uri : uris) {
      Tour tour = new Tour(URI.create(uri));
      Path file = tour.changeContents();
      tour.changeAttributes(file);
      tour.changeTree(file);
    }
    System.out.println(VersionInfo.getVersion());
  }

  private Path changeContents() throws IOException {
    Path file = new Path(dir, "file"), rest = new Path(dir, "rest");
    write(fs.create(file), 0, 1000);
    write(fs.append(file), 1000, 2 * BLOCK_BYTES);
    write(fs.create(rest), 2 * BLOCK_BYTES, DATA.length);
    fs.concat(file, new Path[] {rest});
    requireFirstBytes(file, DATA.length);
    require(fs.truncate(file, BLOCK_BYTES + 5), "the cut is made at once");
    requireFirstBytes(file, BLOCK_BYTES + 5);
    require(fs.getFileBlockLocations(file, 0, DATA.length).length == 2, "two blocks are left");
    write(fs.create(rest), 0, BLOCK_BYTES + 5);
    require(fs.getFileChecksum(file).equals(fs.getFileChecksum(rest)), "equal files have equal checksums");
    return file;
  }

  private void changeAttributes(Path file) throws IOException {
    List<AclEntry> entries = AclEntry.parseAclSpec("user:ann:rw-", true);
    fs.modifyAclEntries(file, entries);
    require(fs.getAclStatus(file).getEntries().containsAll(entries), "the ACL is kept");
    fs.setXAttr(file, "user.colour", new byte[] {0, 1});
    require(Arrays.equals(fs.getXAttr(file, "user.colour"), new byte[] {0, 1}), "the attribute is kept");
    fs.setOwner(file, "bob", "club");
    fs.setTimes(file, 1234, -1);
    fs.setReplication(file, (short) 2);
    FileStatus status = fs.getFileStatus(file);
    require(status.getOwner().equals("bob") && status.getModificationTime() == 1234, "owner and time are kept");
    require(status.getReplication() == 2, "the replication is kept");
  }

  private void changeTree(Path file) throws IOException {
    require(fs.mkdirs(new Path(dir, "a/b")) && fs.rename(file, new Path(dir, "a/b")), "the file moves");
    require(fs.globStatus(new Path(dir, "*/b/f*")).length == 1, "a pattern finds it");
    require(fs.getContentSummary(dir).getFileCount() == 2, "both files are counted");
    require(fs.delete(dir, true) && !fs.exists(dir), "all is deleted");
  }

  private static void write(FSDataOutputStream stream, int from, int to) throws IOException {
    try (stream) {
      stream.write(DATA, from, to - from);
      stream.hsync();
    }
  }

  private void requireFirstBytes(Path file, int length) throws IOException {
    try (FSDataInputStream stream = fs.open(file)) {
      require(Arrays.equals(stream.readAllBytes(), Arrays.copyOf(DATA, length)), "the file has its bytes");
    }
  }

  private static void require(boolean condition, String expectation) {
    if (!condition) {
      throw new AssertionError("expected that " + expectation);
    }
  }
}
