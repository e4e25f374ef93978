package example.orders;

import java.time.Instant;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.remoting.exception.RemotingException;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.apache.rocketmq.spring.support.RocketMQHeaders;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.stereotype.Component;

/** Sends and recalls the delayed messages that close orders. A message's body is its order's id. */
@Component
class Timeouts {
    static final String TOPIC = "order-timeouts";

    private static final Logger log = LoggerFactory.getLogger(Timeouts.class);

    private final RocketMQTemplate rocketMQ;

    Timeouts(RocketMQTemplate rocketMQ) {
        this.rocketMQ = rocketMQ;
    }

    /** Returns the handle with which the timeout can be recalled. */
    String send(String orderId, Instant due) {
        var message = MessageBuilder.withPayload(orderId).setHeader(RocketMQHeaders.KEYS, orderId).build();
        return rocketMQ.syncSendDeliverTimeMills(TOPIC, message, due.toEpochMilli()).getRecallHandle();
    }

    /** A recall that fails doesn't fail the payment, since a timeout leaves a paid order as it is. */
    void recall(String handle) {
        try {
            rocketMQ.getProducer().recallMessage(TOPIC, handle);
        } catch (MQClientException | MQBrokerException | RemotingException e) {
            log.warn("Can't recall a timeout: {}", e.getMessage());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }
}
