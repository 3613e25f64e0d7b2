import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Times Hadoop's client on small files and on hsync. One JVM serves every cluster, so it is equally warm for each.
 *
 * <p>Usage: SmallWrites THREADS BYTES. Each line of standard input is `VERB FILES TIMES DIRECTORY CONF_DIR`, and is
 * answered with the seconds that it took. `write` makes the files, `read` reads and checks each so many times, and
 * `hsync` adds BYTES to each and syncs it so many times. Opening and closing are not part of the time of `hsync`.
 */
public final class SmallWrites {
  private interface Step {
    void take(int number) throws IOException;
  }

  private final ExecutorService threads;
  private final byte[] content;

  private SmallWrites(int threadCount, int bytes) {
    threads = Executors.newFixedThreadPool(threadCount);
    content = new byte[bytes];
    new Random(1).nextBytes(content);
  }

  public static void main(String[] arguments) throws Exception {
    SmallWrites driver = new SmallWrites(Integer.parseInt(arguments[0]), Integer.parseInt(arguments[1]));
    Map<String, FileSystem> clusters = new HashMap<>();
    try (Scanner requests = new Scanner(System.in)) {
      while (requests.hasNext()) {
        String verb = requests.next();
        int files = requests.nextInt();
        int times = requests.nextInt();
        String directory = requests.next();
        String confDir = requests.nextLine().strip();
        if (!clusters.containsKey(confDir)) {
          clusters.put(confDir, connect(confDir));
        }
        System.out.println(driver.run(verb, clusters.get(confDir), directory, files, times));
      }
    } finally {
      driver.threads.shutdownNow();
    }
  }

  private static FileSystem connect(String confDir) throws IOException {
    Configuration settings = new Configuration();
    settings.addResource(new Path(confDir, "core-site.xml"));
    settings.addResource(new Path(confDir, "hdfs-site.xml"));
    // Clients with the same context share their caches, and the settings of the first.
    settings.set("dfs.client.context", confDir);
    return FileSystem.get(settings);
  }

  private double run(String verb, FileSystem fs, String directory, int files, int times) throws Exception {
    Path[] paths = new Path[files];
    Arrays.setAll(paths, file -> new Path(directory, "file-" + file));
    return switch (verb) {
      case "write" -> inParallel(files, file -> write(fs, paths[file]));
      case "read" -> inParallel(files * times, turn -> read(fs, paths[turn % files]));
      case "hsync" -> hsync(fs, paths, times);
      default -> throw new IllegalArgumentException(verb);
    };
  }

  private void write(FileSystem fs, Path path) throws IOException {
    try (FSDataOutputStream file = fs.create(path)) {
      file.write(content);
    }
  }

  private void read(FileSystem fs, Path path) throws IOException {
    byte[] found = new byte[content.length];
    try (FSDataInputStream file = fs.open(path)) {
      file.readFully(found);
    }
    if (!Arrays.equals(found, content)) {
      throw new IOException(path + " came back changed");
    }
  }

  private double hsync(FileSystem fs, Path[] paths, int times) throws Exception {
    FSDataOutputStream[] files = new FSDataOutputStream[paths.length];
    inParallel(files.length, file -> files[file] = fs.create(paths[file]));
    double seconds = inParallel(files.length, file -> {
      for (int i = 0; i < times; i++) {
        files[file].write(content);
        files[file].hsync();
      }
    });
    inParallel(files.length, file -> files[file].close());
    return seconds;
  }

  /** Takes the step for each number below the count, and returns the seconds that passed. */
  private double inParallel(int count, Step step) throws Exception {
    List<Callable<Void>> tasks = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      int number = i;
      tasks.add(() -> {
        step.take(number);
        return null;
      });
    }
    long started = System.nanoTime();
    for (Future<Void> task : threads.invokeAll(tasks)) {
      task.get();
    }
    return (System.nanoTime() - started) / 1e9;
  }
}
