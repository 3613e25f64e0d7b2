import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.List;
import java.util.Random;
import java.util.function.IntFunction;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.SequenceFile.Writer;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;

/**
 * Has Hadoop write archives and SequenceFiles into `written/`, and its `-text` of each into `printed/`.
 *
 * <p>Standard input is the content of the archives. Zstandard is left out, as it needs Hadoop's native library.
 */
public final class WriteFormats {
  private static final Configuration SETTINGS = new Configuration();
  private static final Random RANDOM = new Random(1);
  private static final double[] FLOATS = {
    0, -0.0, 1, 0.1, -1.5, 0.001, 0.00099, 9999999, 1e7, 123456.789, 1.5e-10, Float.MIN_VALUE, Float.MAX_VALUE,
    Double.MIN_VALUE, Double.MAX_VALUE, Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY
  };

  private WriteFormats() {}

  public static void main(String[] ignored) throws Exception {
    // Small enough that small files have many chunks and blocks.
    for (String key : List.of("codec.snappy.buffersize", "codec.lz4.buffersize")) {
      SETTINGS.setInt("io.compression." + key, 4096);
    }
    SETTINGS.setInt("io.seqfile.compress.blocksize", 1000);
    // The plain local file system, which needs no checksum files.
    SETTINGS.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem");

    byte[] content = System.in.readAllBytes();
    IntFunction<Writable> text = i -> new Text("größe\t表 ".repeat(i % 9));
    IntFunction<Writable> nothing = i -> NullWritable.get();
    IntFunction<Writable> bytes = i -> new BytesWritable(noise(i == 20 ? 10_000 : i));
    for (String suffix : List.of(".gz", ".bz2", ".deflate", ".snappy", ".lz4")) {
      CompressionCodec codec = new CompressionCodecFactory(SETTINGS).getCodec(new Path("file" + suffix));
      archive("pieces" + suffix, codec, content, 100);
      archive("whole" + suffix, codec, content, content.length);
      archive("empty" + suffix, codec, new byte[0], 1);
      for (CompressionType type : List.of(CompressionType.RECORD, CompressionType.BLOCK)) {
        sequence("bytes" + suffix + "." + type, Writer.compression(type, codec), 40, text, bytes);
        sequence("null" + suffix + "." + type, Writer.compression(type, codec), 3, text, nothing);
        sequence("none" + suffix + "." + type, Writer.compression(type, codec), 0, text, text);
      }
    }
    Writer.Option plain = Writer.compression(CompressionType.NONE);
    sequence("invalid", plain, 40, nothing, i -> new Text(noise(i)));
    sequence("tiny", plain, 40, i -> new BooleanWritable(i % 2 == 0), i -> new ByteWritable((byte) number()));
    sequence("fixed", plain, 40, i -> new ShortWritable((short) number()), i -> new IntWritable((int) number()));
    sequence("varying", plain, 200, i -> new VIntWritable((int) number()), i -> new VLongWritable(number()));
    sequence("long", plain, 40, i -> new LongWritable(number()), text);
    sequence("floats", plain, FLOATS.length,
        i -> new FloatWritable((float) FLOATS[i]), i -> new DoubleWritable(FLOATS[i]));

    Files.createDirectory(Paths.get("printed"));
    for (String name : Paths.get("written").toFile().list()) {
      try (PrintStream printed = new PrintStream("printed/" + name)) {
        System.setOut(printed);
        if (new FsShell(SETTINGS).run(new String[] {"-text", "written/" + name}) != 0) {
          throw new IOException("Hadoop cannot print " + name);
        }
      }
    }
  }

  private static void archive(String name, CompressionCodec codec, byte[] content, int writeBytes) throws IOException {
    try (OutputStream file = codec.createOutputStream(FileSystem.get(SETTINGS).create(new Path("written", name)))) {
      for (int start = 0; start < content.length; start += writeBytes) {
        file.write(content, start, Math.min(writeBytes, content.length - start));
      }
    }
  }

  private static void sequence(
      String name, Writer.Option compression, int records, IntFunction<Writable> key, IntFunction<Writable> value)
      throws IOException {
    SequenceFile.Metadata metadata = new SequenceFile.Metadata();
    metadata.set(new Text("name"), new Text(name));
    try (Writer file = SequenceFile.createWriter(SETTINGS, Writer.file(new Path("written", name)), compression,
        Writer.keyClass(key.apply(0).getClass()), Writer.valueClass(value.apply(0).getClass()),
        Writer.metadata(metadata))) {
      for (int i = 0; i < records; i++) {
        file.append(key.apply(i), value.apply(i));
        if (i % 13 == 0) {
          file.sync();
        }
      }
    }
  }

  /** Of any width and sign. */
  private static long number() {
    return RANDOM.nextLong() >> RANDOM.nextInt(64);
  }

  private static byte[] noise(int length) {
    byte[] bytes = new byte[length];
    RANDOM.nextBytes(bytes);
    return bytes;
  }
}
