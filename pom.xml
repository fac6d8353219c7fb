<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 http://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>io.sparkcollectives</groupId>
  <artifactId>spark-collectives-parent</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>

  <name>spark-collectives parent</name>
  <description>NCCL collectives between the tasks of a Spark barrier stage.</description>

  <licenses>
    <license>
      <name>Apache-2.0</name>
      <url>https://www.apache.org/licenses/LICENSE-2.0</url>
    </license>
  </licenses>

  <modules>
    <module>spark-plugin</module>
    <module>cuda12</module>
    <module>barrier-examples</module>
  </modules>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>17</maven.compiler.release>

    <spark.version>4.1.2</spark.version>
    <scala.binary.version>2.13</scala.binary.version>
    <mllib.version>4.1.4</mllib.version>
    <cudf.version>26.08.1</cudf.version>
    <javacpp.version>1.5.13</javacpp.version>
    <cuda.preset.version>13.1-9.19-${javacpp.version}</cuda.preset.version>
    <cuda.platform>linux-x86_64</cuda.platform>
    <archunit.version>1.4.1</archunit.version>

    <!-- JUnit tags. The profiles that select tests change these. -->
    <test.backend>cpu</test.backend>
    <test.scheduling>auto</test.scheduling>
    <test.accelerator>false</test.accelerator>
    <test.tags>!slow &amp; !gpu &amp; !soak &amp; !browser &amp; !hosts &amp; !yarn &amp; !accelerator</test.tags>

    <!-- What tests run, and on which Spark. .ci/spark-versions changes these. -->
    <test.library>${project.build.outputDirectory}</test.library>
    <test.spark.home>${project.build.directory}/spark-home</test.spark.home>

    <!-- What spark-submit passes to a driver on Java 17. -->
    <spark.jvm.options>
      -XX:+IgnoreUnrecognizedVMOptions
      --add-opens=java.base/java.lang=ALL-UNNAMED
      --add-opens=java.base/java.lang.invoke=ALL-UNNAMED
      --add-opens=java.base/java.io=ALL-UNNAMED
      --add-opens=java.base/java.net=ALL-UNNAMED
      --add-opens=java.base/java.nio=ALL-UNNAMED
      --add-opens=java.base/java.util=ALL-UNNAMED
      --add-opens=java.base/java.util.concurrent=ALL-UNNAMED
      --add-opens=java.base/sun.nio.ch=ALL-UNNAMED
      --add-opens=java.base/sun.util.calendar=ALL-UNNAMED
    </spark.jvm.options>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.junit</groupId>
        <artifactId>junit-bom</artifactId>
        <version>5.14.4</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-sql_${scala.binary.version}</artifactId>
      <version>${spark.version}</version>
      <scope>provided</scope>
    </dependency>
    <!-- Only the estimators need MLlib, and the Breeze and BLAS that come with it. -->
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-mllib_${scala.binary.version}</artifactId>
      <version>${mllib.version}</version>
      <scope>provided</scope>
      <exclusions>
        <exclusion>
          <groupId>org.apache.spark</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-mllib-local_${scala.binary.version}</artifactId>
      <version>${mllib.version}</version>
      <scope>provided</scope>
      <exclusions>
        <exclusion>
          <groupId>org.apache.spark</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.jspecify</groupId>
      <artifactId>jspecify</artifactId>
      <version>1.0.0</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.assertj</groupId>
      <artifactId>assertj-core</artifactId>
      <version>3.27.7</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-resources-plugin</artifactId>
          <version>3.3.1</version>
        </plugin>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <version>3.14.1</version>
        </plugin>
        <plugin>
          <artifactId>maven-jar-plugin</artifactId>
          <version>3.4.2</version>
        </plugin>
        <plugin>
          <artifactId>maven-shade-plugin</artifactId>
          <version>3.6.1</version>
          <executions>
            <execution>
              <!-- A module turns it on by giving it a phase. -->
              <id>bundle</id>
              <phase>none</phase>
              <goals>
                <goal>shade</goal>
              </goals>
              <configuration>
                <!-- JNI binds by class name, so JavaCPP is added as it is and never relocated. -->
                <shadedArtifactAttached>true</shadedArtifactAttached>
                <shadedClassifierName>bundle</shadedClassifierName>
                <createDependencyReducedPom>false</createDependencyReducedPom>
                <filters>
                  <filter>
                    <artifact>org.bytedeco:*</artifact>
                    <excludes>
                      <exclude>META-INF/MANIFEST.MF</exclude>
                      <exclude>META-INF/native-image/**</exclude>
                      <exclude>META-INF/versions/**</exclude>
                    </excludes>
                  </filter>
                </filters>
              </configuration>
            </execution>
          </executions>
        </plugin>
        <plugin>
          <!-- A user's build cannot resolve the Scala version in this POM's own name. -->
          <groupId>org.codehaus.mojo</groupId>
          <artifactId>flatten-maven-plugin</artifactId>
          <version>1.8.0</version>
          <configuration>
            <flattenMode>oss</flattenMode>
            <outputDirectory>${project.build.directory}</outputDirectory>
          </configuration>
          <executions>
            <execution>
              <phase>package</phase>
              <goals>
                <goal>flatten</goal>
              </goals>
            </execution>
          </executions>
        </plugin>
        <plugin>
          <artifactId>maven-dependency-plugin</artifactId>
          <version>3.8.1</version>
          <executions>
            <!-- A Spark home made of Maven's own jars, from which local-cluster starts executors. -->
            <execution>
              <id>spark-home</id>
              <phase>process-test-resources</phase>
              <goals>
                <goal>copy-dependencies</goal>
              </goals>
              <configuration>
                <includeScope>provided</includeScope>
                <excludeGroupIds>ai.rapids,org.jspecify</excludeGroupIds>
                <outputDirectory>${test.spark.home}/jars</outputDirectory>
                <silent>true</silent>
              </configuration>
            </execution>
          </executions>
        </plugin>
        <plugin>
          <artifactId>maven-surefire-plugin</artifactId>
          <version>3.5.4</version>
          <configuration>
            <!-- Tests are too short to repay the optimizing compiler. -->
            <argLine>-Xmx3g -Xmn192m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:+UseTransparentHugePages ${spark.jvm.options}</argLine>
            <classesDirectory>${test.library}</classesDirectory>
            <groups>${test.tags}</groups>
            <environmentVariables>
              <JAVA_HOME>${java.home}</JAVA_HOME>
              <SPARK_HOME>${test.spark.home}</SPARK_HOME>
              <SPARK_SCALA_VERSION>${scala.binary.version}</SPARK_SCALA_VERSION>
              <SPARK_LOCAL_IP>127.0.0.1</SPARK_LOCAL_IP>
            </environmentVariables>
            <systemPropertyVariables>
              <test.backend>${test.backend}</test.backend>
              <test.accelerator>${test.accelerator}</test.accelerator>
              <test.scheduling>${test.scheduling}</test.scheduling>
              <test.spark.version>${spark.version}</test.spark.version>
            </systemPropertyVariables>
          </configuration>
        </plugin>
      </plugins>
    </pluginManagement>

    <plugins>
      <plugin>
        <groupId>com.diffplug.spotless</groupId>
        <artifactId>spotless-maven-plugin</artifactId>
        <version>3.5.1</version>
        <configuration>
          <java>
            <googleJavaFormat>
              <version>1.28.0</version>
              <reflowLongStrings>true</reflowLongStrings>
            </googleJavaFormat>
            <removeUnusedImports/>
          </java>
        </configuration>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <!-- The Scala 2.12 jar. It has a build directory of its own, so that both jars can be there. -->
    <profile>
      <id>spark-3.5</id>
      <properties>
        <spark.version>3.5.10</spark.version>
        <mllib.version>3.5.10</mllib.version>
        <scala.binary.version>2.12</scala.binary.version>
      </properties>
      <build>
        <directory>${project.basedir}/target/spark-3.5</directory>
      </build>
    </profile>

    <!-- Runs the contract suite on NCCL, and the tests that only a GPU can run. Fails without one. -->
    <profile>
      <id>gpu</id>
      <properties>
        <test.backend>nccl</test.backend>
        <test.tags>(contract | gpu) &amp; !soak</test.tags>
        <!-- Surefire's own property. Those tests need two ranks on one GPU, over P2P. -->
        <excludedGroups>p2p</excludedGroups>
      </properties>
    </profile>

    <!-- The operators' tests beside the RAPIDS Accelerator, whose jar -Daccelerator.jar names. -->
    <profile>
      <id>accelerator</id>
      <properties>
        <test.backend>nccl</test.backend>
        <test.tags>accelerator | operators</test.tags>
        <test.accelerator>true</test.accelerator>
        <maven.test.additionalClasspath>${accelerator.jar}</maven.test.additionalClasspath>
        <maven.test.dependency.excludes>ai.rapids:cudf</maven.test.dependency.excludes>
      </properties>
    </profile>
    <!-- The tests that start clusters of their own, or need much time or memory. -->
    <profile>
      <id>slow</id>
      <properties>
        <test.tags>slow &amp; !gpu &amp; !soak</test.tags>
      </properties>
    </profile>

    <!-- The tests of faults and retries again, with gangs in place of barrier stages. -->
    <profile>
      <id>gang</id>
      <properties>
        <test.scheduling>gang</test.scheduling>
        <test.tags>scheduling &amp; !soak</test.tags>
      </properties>
    </profile>
    <profile>
      <id>soak</id>
      <properties>
        <test.tags>soak</test.tags>
      </properties>
    </profile>

    <!-- The tests that need Chromium on the PATH. They fail without it. -->
    <profile>
      <id>browser</id>
      <properties>
        <test.tags>browser</test.tags>
      </properties>
    </profile>

    <!-- Clusters of several hosts, in Linux namespaces. They fail where none can be made. -->
    <profile>
      <id>hosts</id>
      <properties>
        <test.tags>hosts</test.tags>
      </properties>
    </profile>

    <!-- Jobs on Hadoop's mini-cluster. They need Linux namespaces too, and python/check. -->
    <profile>
      <id>yarn</id>
      <properties>
        <test.tags>yarn</test.tags>
      </properties>
    </profile>

    <!-- Puts japicmp on the class path that .ci/compatibility asks for. -->
    <profile>
      <id>compatibility</id>
      <dependencies>
        <dependency>
          <groupId>com.github.siom79.japicmp</groupId>
          <artifactId>japicmp</artifactId>
          <version>0.27.0</version>
          <scope>test</scope>
        </dependency>
        <!-- japicmp's JAXB, in place of the newer one that MLlib brings. -->
        <dependency>
          <groupId>org.glassfish.jaxb</groupId>
          <artifactId>jaxb-runtime</artifactId>
          <version>2.3.2</version>
          <scope>test</scope>
        </dependency>
        <dependency>
          <groupId>jakarta.xml.bind</groupId>
          <artifactId>jakarta.xml.bind-api</artifactId>
          <version>2.3.2</version>
          <scope>test</scope>
        </dependency>
      </dependencies>
    </profile>

    <!-- Error Prone on all code and NullAway on main code, with warnings as errors. -->
    <profile>
      <id>lint</id>
      <properties>
        <!-- Records hold arrays as payloads, and are never compared by them. -->
        <error.prone>-Xplugin:ErrorProne -Xep:ArrayRecordComponent:OFF</error.prone>
      </properties>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-compiler-plugin</artifactId>
            <configuration>
              <fork>true</fork>
              <failOnWarning>true</failOnWarning>
              <annotationProcessorPaths>
                <path>
                  <groupId>com.google.errorprone</groupId>
                  <artifactId>error_prone_core</artifactId>
                  <version>2.42.0</version>
                </path>
                <path>
                  <groupId>com.uber.nullaway</groupId>
                  <artifactId>nullaway</artifactId>
                  <version>0.13.2</version>
                </path>
              </annotationProcessorPaths>
              <compilerArgs>
                <arg>-XDcompilePolicy=simple</arg>
                <!-- The run is too short to repay the optimizing compiler. -->
                <arg>-J-XX:TieredStopAtLevel=1</arg>
                <arg>-J-XX:+UseSerialGC</arg>
                <arg>-J-Xmn256m</arg>
                <arg>--should-stop=ifError=FLOW</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.api=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.file=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.main=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.model=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.parser=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.processing=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.tree=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.util=ALL-UNNAMED</arg>
                <arg>-J--add-opens=jdk.compiler/com.sun.tools.javac.code=ALL-UNNAMED</arg>
                <arg>-J--add-opens=jdk.compiler/com.sun.tools.javac.comp=ALL-UNNAMED</arg>
              </compilerArgs>
            </configuration>
            <executions>
              <execution>
                <id>default-compile</id>
                <configuration>
                  <compilerArgs combine.children="append">
                    <arg>${error.prone} -Xep:NullAway:ERROR -XepOpt:NullAway:AnnotatedPackages=io.sparkcollectives</arg>
                  </compilerArgs>
                </configuration>
              </execution>
              <execution>
                <id>default-testCompile</id>
                <configuration>
                  <compilerArgs combine.children="append">
                    <!-- Tests use ordinals to spread cases, and write files with exact line ends. -->
                    <arg>${error.prone} -Xep:NullAway:OFF -Xep:EnumOrdinal:OFF -Xep:StringConcatToTextBlock:OFF</arg>
                  </compilerArgs>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
