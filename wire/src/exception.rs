//! Failures as they cross the wire: a Java class name and a message.
//!
//! Hadoop's clients match exact class names, never subclasses, so this is the one place that spells them.

/// A failure reported by a server.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Exception {
    pub kind: Kind,
    pub message: String,
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident = $class:literal,)*) => {
        /// The class of an [`Exception`].
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub enum Kind {
            $($(#[$doc])* $kind,)*
            /// A class that Howdah never throws.
            Other(Box<str>),
        }

        impl Kind {
            /// The full Java class name.
            pub fn class(&self) -> &str {
                match self {
                    $(Self::$kind => $class,)*
                    Self::Other(class) => class,
                }
            }

            pub(crate) fn from_class(class: &str) -> Self {
                match class {
                    $($class => Self::$kind,)*
                    other => Self::Other(other.into()),
                }
            }
        }
    };
}

kinds! {
    Io = "java.io.IOException",
    FileNotFound = "java.io.FileNotFoundException",
    EndOfFile = "java.io.EOFException",
    IllegalArgument = "java.lang.IllegalArgumentException",
    Unsupported = "java.lang.UnsupportedOperationException",
    HadoopIllegalArgument = "org.apache.hadoop.HadoopIllegalArgumentException",
    /// A denial, and also a path beneath a file in a call that creates nothing.
    AccessControl = "org.apache.hadoop.security.AccessControlException",
    FileAlreadyExists = "org.apache.hadoop.fs.FileAlreadyExistsException",
    InvalidPath = "org.apache.hadoop.fs.InvalidPathException",
    ParentNotDirectory = "org.apache.hadoop.fs.ParentNotDirectoryException",
    DirectoryNotEmpty = "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException",
    NotADirectory = "org.apache.hadoop.fs.PathIsNotDirectoryException",
    Acl = "org.apache.hadoop.hdfs.protocol.AclException",
    XattrNotFound = "org.apache.hadoop.hdfs.protocol.XAttrNotFoundException",
    NameQuotaExceeded = "org.apache.hadoop.hdfs.protocol.NSQuotaExceededException",
    SpaceQuotaExceeded = "org.apache.hadoop.hdfs.protocol.DSQuotaExceededException",
    Snapshot = "org.apache.hadoop.hdfs.protocol.SnapshotException",
    RecoveryInProgress = "org.apache.hadoop.hdfs.protocol.RecoveryInProgressException",
    SafeMode = "org.apache.hadoop.hdfs.server.namenode.SafeModeException",
    AlreadyBeingCreated = "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException",
    NameTooLong = "org.apache.hadoop.hdfs.protocol.FSLimitException$PathComponentTooLongException",
    UnregisteredNode = "org.apache.hadoop.hdfs.protocol.UnregisteredNodeException",
    LeaseExpired = "org.apache.hadoop.hdfs.server.namenode.LeaseExpiredException",
    NotReplicatedYet = "org.apache.hadoop.hdfs.server.namenode.NotReplicatedYetException",
    ReplicaNotFound = "org.apache.hadoop.hdfs.server.datanode.ReplicaNotFoundException",
    /// The call may or may not have run. Clients repeat it at the next server of a nameservice.
    Standby = "org.apache.hadoop.ipc.StandbyException",
    HealthCheckFailed = "org.apache.hadoop.ha.HealthCheckFailedException",
    Retriable = "org.apache.hadoop.ipc.RetriableException",
    RpcServer = "org.apache.hadoop.ipc.RpcServerException",
    NoSuchMethod = "org.apache.hadoop.ipc.RpcNoSuchMethodException",
    NoSuchProtocol = "org.apache.hadoop.ipc.RpcNoSuchProtocolException",
    VersionMismatch = "org.apache.hadoop.ipc.RPC$VersionMismatch",
    /// The only failure after which a client stops asking a running job's master.
    Authorization = "org.apache.hadoop.security.authorize.AuthorizationException",
    Yarn = "org.apache.hadoop.yarn.exceptions.YarnException",
    ApplicationNotFound = "org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException",
}

impl Kind {
    /// An exception of this class.
    pub fn because(self, message: impl Into<String>) -> Exception {
        Exception { kind: self, message: message.into() }
    }
}
