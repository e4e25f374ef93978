package example.orders;

import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.stereotype.Component;

/** Closes each order whose timeout arrives. */
@Component
@RocketMQMessageListener(topic = Timeouts.TOPIC, consumerGroup = "order-closer")
class TimeoutListener implements RocketMQListener<String> {
    private static final Logger log = LoggerFactory.getLogger(TimeoutListener.class);

    private final Orders orders;

    TimeoutListener(Orders orders) {
        this.orders = orders;
    }

    @Override
    public void onMessage(String orderId) {
        orders.close(orderId).ifPresent(order -> log.info("Time is up for order {}, which is {}", orderId, order.state()));
    }
}
