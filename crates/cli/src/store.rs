//! `samefit store`

use samefit_core::Result;
use samefit_online::Origin;

use crate::args::Given;
use crate::jobs::open_given;
use crate::terminal::Terminal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give a fitted file a name and the next version, which never changes
    #[command(after_help = "Example:\n  samefit store publish fitted.json churn --store s3://bucket/models")]
    Publish { fitted: String, name: String },
    /// Show each version, with its features and their formulas
    #[command(after_help = "Example:\n  samefit store list churn")]
    List {
        /// Only this name, or this name@version
        name: Option<String>,
    },
    /// Load the history and the joined tables that serving starts from
    #[command(after_help = "Example:\n  samefit store materialize churn@3 orders.parquet --table plans=plans.csv")]
    Materialize {
        fitted: String,
        /// The earlier rows, as with --history
        #[arg(conflicts_with_all = ["history", "no_history"])]
        input: Option<String>,
        /// A folder, or a redis:// URL [default: a folder beside the fitted file]
        #[arg(long)]
        state: Option<String>,
        /// Discard the history that the state has, with the events recorded since
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        given: Given,
    },
}

impl Command {
    pub fn run(&self, terminal: &Terminal) -> Result<()> {
        let settings = &terminal.settings;
        match self {
            Self::Publish { fitted, name } => {
                terminal.result(&samefit_online::publish(&samefit_io::load_fitted(fitted)?, name)?)
            }
            Self::List { name } => terminal.result(&samefit_online::list(None, name.as_deref())?),
            Self::Materialize { fitted, input, state, replace, given } => {
                let model = Origin::Location(fitted.clone()).open()?;
                let given = Given { history: input.clone().or(given.history.clone()), ..given.clone() };
                let context = open_given(&given, model.fitted.recipe(), Some(&model.fitted), settings)?;
                let loaded = samefit_online::materialize(&model, state.as_deref(), &context, *replace, settings)?;
                terminal.summary(&loaded, false);
            }
        }
        Ok(())
    }
}
