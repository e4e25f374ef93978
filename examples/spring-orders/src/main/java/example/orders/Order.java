package example.orders;

import com.fasterxml.jackson.annotation.JsonIgnore;
import java.time.Instant;

/** An order, which has been in its state since {@code changedAt}. */
record Order(String id, State state, Instant changedAt, Instant payBy, @JsonIgnore String recallHandle) {
    enum State { UNPAID, PAID, CLOSED }

    Order withRecallHandle(String handle) {
        return new Order(id, state, changedAt, payBy, handle);
    }

    /** Returns the order in its final state. The first of a payment and a timeout wins, and a repeat changes nothing. */
    Order settle(State outcome) {
        return state == State.UNPAID ? new Order(id, outcome, Instant.now(), payBy, recallHandle) : this;
    }
}
