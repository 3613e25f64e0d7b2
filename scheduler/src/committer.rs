//! Carries out a job's chores in the file system, as the job's user.

use anyhow::{Context, Result, ensure};
use howdah_client::{Client, Error};
use howdah_mrjob::job_client;

use crate::state::{Action, Chore};

pub(crate) async fn perform(server: &Client, chore: Chore) -> Result<()> {
    let Chore { user, settings, output, action, .. } = chore;
    let client = job_client(server, &settings, &user)?;
    match action {
        Action::Prepare => {
            ensure!(client.try_stat(&output.0).await?.is_none(), output.already_exists());
            let created = client.mkdirs(&output.attempts()?).await;
            created.with_context(|| format!("Cannot create the output directory {:?}", output.0.as_str()))?;
        }
        Action::Commit { attempts, mark_success } => {
            let sources = attempts.into_iter().map(|id| output.attempt(id)).collect::<Result<Vec<_>, _>>()?;
            client.publish(&output.0, &sources, mark_success).await?;
        }
        Action::Abort => {
            client.delete(&output.temporary()?, true).await?;
            // The job made the directory, and leaving it would stop the same command from being run again.
            match client.delete(&output.0, false).await {
                Ok(_) | Err(Error::NotEmpty(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(())
}
