//! Trains the network of the `digits` example on four devices, each with a quarter of every batch.
//!
//! It needs `python3 -m pip install xla-cpu-pjrt`, which offers the processor as four devices. Give
//! it `cuda` or another plugin to use all the devices of that instead.

#[path = "digits/network.rs"]
mod network;

use std::time::Instant;

use network::{Digits, Network};
use tanjit::backend::Devices;
use tanjit::{DType, Result};

const EPOCHS: usize = 40;

fn main() -> Result<()> {
    let start = Instant::now();
    let devices = Devices::open(&std::env::args().nth(1).unwrap_or("cpu".into()))?;
    let (training, held_out) = Digits::load(DType::F32)?;
    println!("training on {} digits, on {devices}", training.count());

    // This line is all that differs from training on the host. The program follows its arguments,
    // and XLA adds up the devices' gradients. Only the losses that are printed come back.
    let batches = devices.split(training.batches(), 1)?;

    let network = Network::train(&batches, EPOCHS, |epoch, loss| {
        if epoch == 1 || epoch % 5 == 0 {
            println!("epoch {epoch:2}  loss {loss:.4}  after {:.0?}", start.elapsed());
        }
    });
    let (count, accuracy) = (held_out.count(), 100.0 * network.accuracy(&held_out));
    println!("accuracy on {count} held-out digits: {accuracy:.1}%");
    Ok(())
}

#[test]
#[ignore = "needs a PJRT plugin"]
fn all_devices_follow_the_loss_curve_of_one() -> Result<()> {
    let devices = Devices::open(&std::env::var("TANJIT_TEST_PLUGIN").unwrap_or("cpu".into()))?;
    let batches = Digits::load(DType::F32)?.0.batches();
    let curve = |batches: &Digits| {
        let mut losses = Vec::new();
        let network = Network::train(batches, 10, |_, loss| losses.push(loss));
        (losses, tanjit::tree::leaves(network)[0].placement().map(|placement| placement.0))
    };
    let (on_host, _) = curve(&batches);
    let (on_one, _) = curve(&devices.select([0])?.put(&batches)?);
    let (on_all, home) = curve(&devices.split(&batches, 1)?);
    assert_eq!(home, Some(devices));
    assert!(on_all[9] < on_all[0] / 10.0, "{on_all:?}");
    for other in [on_one, on_host] {
        let is_close = on_all.iter().zip(&other).all(|(a, b)| (a - b).abs() < 1e-4 * b);
        assert!(is_close, "{on_all:?} against {other:?}");
    }
    Ok(())
}
