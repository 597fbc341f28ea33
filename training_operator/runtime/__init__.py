"""The controller runtime: informers, work queues, election and events. It knows no job."""
