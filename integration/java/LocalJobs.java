import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.StringJoiner;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Counter;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs many of Hadoop's example jobs in local mode, in one JVM.
 *
 * <p>Each job on standard input is its name and arguments, with a zero byte after each and a record separator at the
 * end. A word count prints a line: `counters:`, and each as `title=value;`.
 */
public final class LocalJobs {
  private static final String EXAMPLES = "org.apache.hadoop.examples.";

  private LocalJobs() {}

  public static void main(String[] ignored) throws Exception {
    Configuration base = new Configuration();
    base.set("mapreduce.framework.name", "local");
    base.set("hadoop.tmp.dir", System.getProperty("user.dir") + "/hadoop");
    base.set("mapreduce.jobtracker.staging.root.dir", System.getProperty("user.dir") + "/staging");
    base.setInt("mapreduce.task.io.sort.mb", 4);
    base.setInt("mapreduce.client.completion.pollinterval", 10);
    base.setInt("mapreduce.client.progressmonitor.pollinterval", 10);
    for (String line : new String(System.in.readAllBytes(), StandardCharsets.UTF_8).split("\036")) {
      String[] words = line.split("\0");
      if (ToolRunner.run(new Configuration(base), tool(words[0]), Arrays.copyOfRange(words, 1, words.length)) != 0) {
        throw new IllegalStateException("This job failed: " + String.join(" ", words));
      }
    }
  }

  private static Tool tool(String job) throws ReflectiveOperationException {
    String name;
    switch (job) {
      case "wordcount": return new WordCount();
      case "grep": name = "Grep"; break;
      case "teragen": name = "terasort.TeraGen"; break;
      case "terasort": name = "terasort.TeraSort"; break;
      case "teravalidate": name = "terasort.TeraValidate"; break;
      default: throw new IllegalArgumentException(job);
    }
    var constructor = Class.forName(EXAMPLES + name).asSubclass(Tool.class).getDeclaredConstructor();
    constructor.setAccessible(true);
    return constructor.newInstance();
  }

  /** The example's own mapper and reducer, without its `main`, which ends the JVM. */
  private static final class WordCount extends Configured implements Tool {
    @Override
    public int run(String[] paths) throws Exception {
      Job job = Job.getInstance(getConf());
      job.setMapperClass(Class.forName(EXAMPLES + "WordCount$TokenizerMapper").asSubclass(Mapper.class));
      job.setReducerClass(Class.forName(EXAMPLES + "WordCount$IntSumReducer").asSubclass(Reducer.class));
      job.setCombinerClass(job.getReducerClass());
      job.setOutputKeyClass(Text.class);
      job.setOutputValueClass(IntWritable.class);
      FileInputFormat.addInputPaths(job, paths[0]);
      FileOutputFormat.setOutputPath(job, new Path(paths[1]));
      if (!job.waitForCompletion(false)) {
        return 1;
      }
      StringJoiner line = new StringJoiner("", "counters:", "");
      for (Counter counter : job.getCounters().getGroup(TaskCounter.class.getName())) {
        line.add(counter.getDisplayName() + "=" + counter.getValue() + ";");
      }
      System.out.println(line);
      return 0;
    }
  }
}
