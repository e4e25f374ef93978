import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.message.Message;

/** Checks the Java client 4.9, whose brokers have no timers at all. */
public final class Java4 {
    public static void main(String[] args) throws Exception {
        var checks = new Checks();
        var client = new Client();
        SendChecks.start(checks, client);
        PassChecks.start(checks, client);

        checks.check("request and reply", () -> {
            var responder = Client.consumer(Client.TOPIC + "-responder", "request");
            responder.registerMessageListener((MessageListenerConcurrently) (requests, context) -> {
                try {
                    client.producer.send(MessageUtil.createReplyMessage(requests.get(0), "pong".getBytes()));
                } catch (Exception e) {
                    throw new IllegalStateException(e);
                }
                return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
            });
            responder.start();
            Message request = Client.message("ping");
            request.setTags("request");
            // The queue is given because without one this release returns the request itself, with or without a gateway.
            Message reply = Client.start(new DefaultMQProducer(), Client.GATEWAY).request(request, Client.queue(0), Checks.PATIENCE);
            Checks.assertEquals("pong", new String(reply.getBody()));
        });
        checks.finish();
    }
}
