<!-- Only fetches RocketMQ's client. Each program runs from its source: see docs/guides/rocketmq-producers.md. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>orders</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-client</artifactId>
      <version>5.3.3</version>
    </dependency>
  </dependencies>
</project>
