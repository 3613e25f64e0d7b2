import java.io.IOException;
import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.LocalClientProtocolProvider;
import org.apache.hadoop.mapred.LocalJobRunner;
import org.apache.hadoop.mapreduce.Cluster;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs many Streaming jobs in one JVM, in local mode.
 *
 * <p>Each line of the input holds a job's arguments, each ended by a zero byte. A job's report is its exit code, its
 * settings as {@code -verbose} prints them and its counters as a client does, and ends with a record separator.
 */
public final class StreamingJobs extends StreamJob {
  private StreamingJobs() {}

  public static void main(String[] ignored) throws Exception {
    // Local mode would set mapreduce.job.maps to 1, and so never cut a file as a cluster does.
    Field providers = Cluster.class.getDeclaredField("frameworkLoader");
    providers.setAccessible(true);
    providers.set(null, List.of(new LocalClientProtocolProvider() {
      @Override
      public ClientProtocol create(Configuration settings) throws IOException {
        return new LocalJobRunner(settings);
      }
    }));

    Configuration base = new Configuration();
    base.set("mapreduce.framework.name", "local");
    base.set("hadoop.tmp.dir", System.getProperty("user.dir") + "/hadoop-scratch");
    base.set("mapreduce.jobtracker.staging.root.dir", "${hadoop.tmp.dir}/staging");
    base.setInt("mapreduce.task.io.sort.mb", 8);
    base.setInt("mapreduce.client.progressmonitor.pollinterval", 10);
    for (String line : new String(System.in.readAllBytes(), StandardCharsets.UTF_8).split("\n")) {
      StreamingJobs job = new StreamingJobs();
      job.report(ToolRunner.run(new Configuration(base), job, line.split("\0")));
    }
  }

  private void report(int code) throws Exception {
    System.out.println("exit=" + code);
    if (code == 0) {
      for (Map.Entry<String, String> setting : jobConf_) {
        System.out.println("STREAM: " + setting.getKey() + "=" + setting.getValue());
      }
      for (Counters.Group group : running_.getCounters()) {
        for (Counters.Counter counter : group) {
          System.out.println("\t\t" + counter.getDisplayName() + "=" + counter.getValue());
        }
      }
    }
    System.out.print('\036');
    System.err.print('\036');
  }
}
