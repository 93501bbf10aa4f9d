//! A PID controller that positions a simulated mass on a spring, in steps of a millisecond.
//!
//! Lengths are in nanometres and times in steps, so that integers are fine enough. The mass is
//! one, which makes a force an acceleration.

/// The spring pulls back with 1/10,000 of the position: a resonance at 1.6 Hz.
const SPRING: i64 = 10_000;
/// Friction takes 1/500 of the velocity.
const FRICTION: i64 = 500;
/// The actuator's strongest force.
const FORCE_LIMIT: i64 = 20_000;

// The gains, as divisors. They put the closed loop's three poles near 40 rad/s.
const PROPORTIONAL: i64 = 200;
const INTEGRAL: i64 = 16_000;
const DERIVATIVE: i64 = 8;

/// The controller and its plant.
#[derive(Default)]
pub struct Servo {
    position: i64,
    velocity: i64,
    error_sum: i64,
}

impl Servo {
    /// Runs one step towards `set_point`, and returns the new position. Both are in micrometres.
    pub fn step(&mut self, set_point: i64) -> i64 {
        let force = self.control(set_point * 1000 - self.position);
        self.velocity += force - self.position / SPRING - self.velocity / FRICTION;
        self.position += self.velocity;
        (self.position + 500).div_euclid(1000)
    }

    fn control(&mut self, error: i64) -> i64 {
        // Damping the velocity, not the error's slope, avoids a kick when the set point moves.
        let wanted = error / PROPORTIONAL + self.error_sum / INTEGRAL - self.velocity / DERIVATIVE;
        let force = wanted.clamp(-FORCE_LIMIT, FORCE_LIMIT);
        // Integrating while the actuator is saturated would only build up overshoot.
        if force == wanted {
            self.error_sum += error;
        }
        force
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settles_within_half_a_second_of_each_move() {
        let mut servo = Servo::default();
        for set_point in [10_000, -25_000, 40_000, 0] {
            for step in 0..1000 {
                let error = servo.step(set_point) - set_point;
                assert!(step < 500 || error.abs() <= 2, "{error} um off at {step}");
            }
        }
    }
}
