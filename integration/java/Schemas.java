import java.util.HashSet;
import java.util.Set;
import org.apache.hadoop.thirdparty.protobuf.DescriptorProtos.FileDescriptorSet;
import org.apache.hadoop.thirdparty.protobuf.Descriptors.FileDescriptor;

/** Prints the definitions inside the named generated classes, and all that they import, as a FileDescriptorSet. */
public final class Schemas {
  private final FileDescriptorSet.Builder files = FileDescriptorSet.newBuilder();
  private final Set<String> seen = new HashSet<>();

  private void add(FileDescriptor file) {
    if (seen.add(file.getName())) {
      files.addFile(file.toProto());
      file.getDependencies().forEach(this::add);
    }
  }

  public static void main(String[] classes) throws Exception {
    Schemas schemas = new Schemas();
    for (String name : classes) {
      schemas.add((FileDescriptor) Class.forName(name).getMethod("getDescriptor").invoke(null));
    }
    schemas.files.build().writeTo(System.out);
    System.out.flush();
  }
}
