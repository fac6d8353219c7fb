package io.sparkcollectives;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;

import com.tngtech.archunit.core.domain.JavaClass;
import java.io.IOException;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassVisitor;
import org.apache.xbean.asm9.Handle;
import org.apache.xbean.asm9.MethodVisitor;
import org.apache.xbean.asm9.Opcodes;
import org.apache.xbean.asm9.Type;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Checks the library's bytecode against the Spark that is running, which may not be the one that it
 * was built for. Unlike a job, this reaches the calls that only a rare fault makes.
 */
@Tag("versions")
class SparkLinkageTest {
  private static final Pattern ON_ANY_HOST =
      Pattern.compile(
          "org\\.apache\\.spark\\..*|scala\\..*|io\\.sparkcollectives\\.internal\\.(conf|executor|scheduling|ui|driver|connect|sql)\\..*");

  private record Reference(String owner, String signature) {}

  private final Map<String, List<String>> signatures = new HashMap<>();

  @Test
  void everyMemberOfSparkAndScalaThatTheLibraryUsesExists() throws IOException {
    Set<Reference> references = new HashSet<>();
    for (JavaClass type : PackageOrderTest.LIBRARY) {
      collectReferences(type.getName(), references);
    }
    references.removeIf(reference -> !ON_ANY_HOST.matcher(reference.owner).matches());

    assertThat(references).anyMatch(reference -> reference.owner.endsWith("BarrierTaskContext"));
    assertThat(references.stream().filter(reference -> !exists(reference))).isEmpty();
  }

  @Test
  void everyClassImplementsAllThatSparkLeavesAbstract() {
    List<Method> missing =
        PackageOrderTest.LIBRARY.stream()
            .filter(type -> ON_ANY_HOST.matcher(type.getName()).matches())
            .map(type -> load(type.getName()))
            .filter(type -> !Modifier.isAbstract(type.getModifiers()))
            .flatMap(type -> Stream.of(type.getMethods()))
            .filter(method -> Modifier.isAbstract(method.getModifiers()))
            // Only a trait's own default calls one of these, and Java cannot inherit that default.
            .filter(method -> !method.getName().contains("$$super$"))
            .toList();

    assertThat(missing).isEmpty();
  }

  private boolean exists(Reference reference) {
    return signatures
        .computeIfAbsent(reference.owner, owner -> signaturesOf(load(owner), true).toList())
        .contains(reference.signature);
  }

  private static Stream<String> signaturesOf(Class<?> type, boolean withConstructors) {
    Stream<Class<?>> parents =
        Stream.concat(Stream.ofNullable(type.getSuperclass()), Stream.of(type.getInterfaces()));
    return Stream.of(
            Stream.of(type.getDeclaredConstructors())
                .filter(constructor -> withConstructors && isVisible(constructor))
                .map(constructor -> "<init>" + Type.getConstructorDescriptor(constructor)),
            Stream.of(type.getDeclaredMethods())
                .filter(SparkLinkageTest::isVisible)
                .map(method -> method.getName() + Type.getMethodDescriptor(method)),
            Stream.of(type.getDeclaredFields())
                .filter(SparkLinkageTest::isVisible)
                .map(field -> field.getName() + Type.getDescriptor(field.getType())),
            parents.flatMap(parent -> signaturesOf(parent, false)))
        .flatMap(some -> some);
  }

  private static boolean isVisible(Member member) {
    return !Modifier.isPrivate(member.getModifiers())
        || member.getDeclaringClass().getName().startsWith("io.sparkcollectives.");
  }

  private static Class<?> load(String name) {
    try {
      return Class.forName(name, false, SparkLinkageTest.class.getClassLoader());
    } catch (ClassNotFoundException e) {
      return fail("This Spark has no " + name, e);
    }
  }

  private static void collectReferences(String className, Set<Reference> into) throws IOException {
    MethodVisitor calls =
        new MethodVisitor(Opcodes.ASM9) {
          @Override
          public void visitFieldInsn(int opcode, String owner, String name, String descriptor) {
            into.add(new Reference(owner.replace('/', '.'), name + descriptor));
          }

          @Override
          public void visitMethodInsn(
              int opcode, String owner, String name, String descriptor, boolean isInterface) {
            visitFieldInsn(opcode, owner, name, descriptor);
          }

          @Override
          public void visitInvokeDynamicInsn(
              String name, String descriptor, Handle bootstrap, Object... arguments) {
            for (Object argument : arguments) {
              if (argument instanceof Handle target) {
                visitFieldInsn(0, target.getOwner(), target.getName(), target.getDesc());
              }
            }
          }
        };
    new ClassReader(className)
        .accept(
            new ClassVisitor(Opcodes.ASM9) {
              @Override
              public MethodVisitor visitMethod(
                  int access, String name, String descriptor, String signature, String[] thrown) {
                return calls;
              }
            },
            ClassReader.SKIP_DEBUG);
  }
}
