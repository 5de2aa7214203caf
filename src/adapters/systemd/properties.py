"""What `systemctl show` is asked for. It takes as long for few properties as for many, but parsing does not."""

PROPERTIES = (
    "Id,LoadState,LoadError,ActiveState,SubState,UnitFileState,Type,Result,NRestarts,MainPID,MemoryCurrent,"
    "ExecMainPID,ExecMainCode,ExecMainStatus,ExecMainStartTimestampMonotonic,ExecMainExitTimestampMonotonic,"
    "InactiveExitTimestampMonotonic,StateChangeTimestampMonotonic,ConditionResult,ConditionTimestampMonotonic,"
    "InvocationID,WantedBy,TriggeredBy,CanReload,RefuseManualStart,RefuseManualStop,ExecStart,WorkingDirectory,User,"
    "EnvironmentFiles,Names,Transient,NeedDaemonReload,ExecMainStartTimestamp,ExecMainExitTimestamp,"
    "ControlGroup,FreezerState,FragmentPath,DropInPaths,StandardOutput,StandardError,Restart,RequiredBy,BusName,"
    "InactiveExitTimestamp,ActiveExitTimestampMonotonic,LogNamespace"
)
_OF_A_TRIGGER = (
    "Triggers,TimersCalendar,TimersMonotonic,NextElapseUSecRealtime,NextElapseUSecMonotonic,LastTriggerUSec,"
    "AccuracyUSec,RemainAfterElapse"
)
_OF_ONE_AT_REST = (
    "ActiveEnterTimestampMonotonic,StateChangeTimestamp,PIDFile,PartOf,ConsistsOf,ExecReload,TimeoutStartUSec"
)
DETAILS = (
    "Environment,SyslogIdentifier,ExecStartPre,ExecStartPost,AssertResult,AssertTimestampMonotonic,"
    "Requires,Requisite,BindsTo,Wants,After"
)
"""What reading a unit's log needs besides."""
DETAILED = ",".join((PROPERTIES, _OF_A_TRIGGER, _OF_ONE_AT_REST, DETAILS))
"""What is asked of any unit but a service that is simply running."""
