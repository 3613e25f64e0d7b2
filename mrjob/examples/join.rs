//! A join of two CSV tables of any size: each order of `customer,item` gets its name from `customer,name`.
//!
//! ```sh
//! cargo run --release --example join -- customers orders joined
//! ```

use std::process::ExitCode;

use howdah_mrjob::{Emit, Job, Order, Output, Plan, Record, Result, Setup, Values, ensure};

fn main() -> ExitCode {
    Plan::of::<Join>().main()
}

struct Join;

impl Job for Join {
    type Key<'a> = &'a str;
    /// Whether the row is an order, and its item or name.
    type Value<'a> = (bool, &'a str);

    fn new(_: &Setup<'_>) -> Result<Self> {
        Ok(Self)
    }

    fn map(&self, row: Record<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        if row.value().is_empty() {
            return Ok(());
        }
        let [customer, detail] = row.cells(',')?;
        out.emit(&customer, (row.input() > 0, &detail))
    }

    /// The name comes first, so a customer's orders need not be held in memory.
    fn value_order(&(is_order, _): &Self::Value<'_>) -> impl Order {
        is_order
    }

    fn reduce(&self, customer: &str, rows: &mut Values<'_, '_, Self>, out: &mut Output<'_>) -> Result<()> {
        let Some((false, name)) = rows.read()? else { return out.count("Customers", "Unknown", 1) };
        let name = name.to_owned();
        while let Some((is_order, item)) = rows.read()? {
            ensure!(is_order, "customer {customer:?} is listed twice");
            out.write(customer, (&*name, item))?;
        }
        Ok(())
    }
}
